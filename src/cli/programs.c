#include "cli/programs.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/places.h"

// Only the launcher knows where the package, and so its programs, are installed.
int tl_question_ask(struct tl_question *question, const char *topic, struct tl_error *err)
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
    int failure = posix_spawn(&question->pid, launcher, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    if (failure)
        return tl_fail_errno(err, "cannot run %s", launcher);
    question->answer = tl_take_fd(&answer);
    return 0;
}

json_t *tl_question_answer(struct tl_question *question, struct tl_error *err)
{
    TL_AUTO_CLOSE int fd = tl_take_fd(&question->answer);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(question->pid, &status, 0));
    json_t *answer = status == 0 && lseek(fd, 0, SEEK_SET) == 0 ? json_loadfd(fd, 0, NULL) : NULL;
    if (WIFSIGNALED(status))
        tl_fail(err, "the list lacks %s: a driver %s", question->finds,
                WTERMSIG(status) == SIGALRM ? "did not answer" : "crashed");
    else if (!answer)
        tl_fail(err, "the list lacks %s: %s failed. Install Tatolab again", question->finds, question->program);
    return answer;
}
