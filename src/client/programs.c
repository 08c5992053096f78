#include "client/programs.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"

// Only the launcher knows where the package, and so its programs, are installed.
int tl_query_start(struct tl_query *query, const char *topic, int input, struct tl_error *err)
{
    char launcher[PATH_MAX];
    if (tl_own_launcher(launcher, err) < 0)
        return -1;
    TL_AUTO_CLOSE int answer = memfd_create(topic, MFD_CLOEXEC);
    if (answer < 0)
        return tl_fail_errno(err, "cannot look for %s", query->finds);
    char *argv[] = {launcher, (char *)topic, (char *)query->program, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    int failure = posix_spawn(&query->pid, launcher, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    if (failure)
        return tl_fail_errno(err, "cannot run %s", launcher);
    query->answer = tl_take_fd(&answer);
    return 0;
}

json_t *tl_query_wait(struct tl_query *query, int *status)
{
    TL_AUTO_CLOSE int fd = tl_take_fd(&query->answer);
    TEMP_FAILURE_RETRY(waitpid(query->pid, status, 0));
    return *status == 0 && lseek(fd, 0, SEEK_SET) == 0 ? json_loadfd(fd, 0, NULL) : NULL;
}

json_t *tl_query_answer(struct tl_query *query, struct tl_error *err)
{
    int status = 0;
    json_t *answer = tl_query_wait(query, &status);
    if (WIFSIGNALED(status))
        tl_fail(err, "the list lacks %s: a driver %s", query->finds,
                WTERMSIG(status) == SIGALRM ? "did not answer" : "crashed");
    else if (!answer)
        tl_fail(err, "the list lacks %s: %s failed. Install Tatolab again", query->finds, query->program);
    return answer;
}
