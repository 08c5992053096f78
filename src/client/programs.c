#include "cli/programs.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "wire/json.h"

// Only the launcher knows where the package, and so its programs, are installed.
static int start(struct tl_question *question, const char *topic, int input, struct tl_error *err)
{
    char launcher[PATH_MAX];
    if (tl_own_launcher(launcher, err) < 0)
        return -1;
    TL_AUTO_CLOSE int answer = memfd_create(topic, MFD_CLOEXEC);
    if (answer < 0)
        return tl_fail_errno(err, "cannot look for %s", question->finds);
    char *argv[] = {launcher, (char *)topic, (char *)question->program, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    int failure = posix_spawn(&question->pid, launcher, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    if (failure)
        return tl_fail_errno(err, "cannot run %s", launcher);
    question->answer = tl_take_fd(&answer);
    return 0;
}

int tl_question_ask(struct tl_question *question, const char *topic, struct tl_error *err)
{
    return start(question, topic, -1, err);
}

static json_t *collect(struct tl_question *question, int *status)
{
    TL_AUTO_CLOSE int fd = tl_take_fd(&question->answer);
    TEMP_FAILURE_RETRY(waitpid(question->pid, status, 0));
    return *status == 0 && lseek(fd, 0, SEEK_SET) == 0 ? json_loadfd(fd, 0, NULL) : NULL;
}

json_t *tl_question_answer(struct tl_question *question, struct tl_error *err)
{
    int status = 0;
    json_t *answer = collect(question, &status);
    if (WIFSIGNALED(status))
        tl_fail(err, "the list lacks %s: a driver %s", question->finds,
                WTERMSIG(status) == SIGALRM ? "did not answer" : "crashed");
    else if (!answer)
        tl_fail(err, "the list lacks %s: %s failed. Install Tatolab again", question->finds, question->program);
    return answer;
}

json_t *tl_survey(const json_t *joined, struct tl_error *err)
{
    // On stdin, since any user may read a command line and the URL may hold a password.
    TL_AUTO_CLOSE int input = memfd_create("joined", MFD_CLOEXEC);
    if (input < 0 || json_dumpfd(joined, input, 0) < 0 || lseek(input, 0, SEEK_SET) < 0) {
        tl_fail_errno(err, "cannot look for other machines");
        return NULL;
    }
    struct tl_question question = {"--survey", "other machines"};
    if (start(&question, "bridge", input, err) < 0)
        return NULL;
    int status = 0;
    json_auto_t *answer = collect(&question, &status);
    if (json_is_array(json_object_get(answer, "machines")))
        return json_incref(answer);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        tl_fail(err, "the server is unreachable: it, or the look-up of its name, did not answer");
    else
        tl_fail(err, "%s", tl_json_get_text(answer, "error", "tatolab-bridge failed. Install Tatolab again"));
    return NULL;
}
