// Not uv_spawn: that waits for the exec, which a slow disk can hold up, and cannot arm the lifeline.
#include "runtime/supervise/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <tatolab/clock.h>

#include "base/fd.h"
#include "base/heap.h"
#include "wire/json.h"

#define CHILD_STACK_SIZE (64 * 1024)
#define BIRTH_POLL_NS TL_MILLISECOND

struct launch {
    const char *folder;
    char **arguments;
    char **environment;
    int theirs[TL_CHILD_FDS];
    int lifeline[2];
};

static void free_list(char **list)
{
    for (size_t i = 0; list && list[i]; i++)
        free(list[i]);
    free(list);
}

static void free_launch(struct launch *launch)
{
    free_list(launch->arguments);
    free_list(launch->environment);
    for (size_t i = 0; i < TL_CHILD_FDS; i++)
        tl_close(&launch->theirs[i]);
    tl_close(&launch->lifeline[0]);
    tl_close(&launch->lifeline[1]);
}

static bool make_arguments(struct launch *launch, const json_t *command)
{
    size_t count = json_array_size(command);
    launch->arguments = tl_calloc(count + 1, sizeof(char *));
    for (size_t i = 0; launch->arguments && i < count; i++)
        if (!(launch->arguments[i] = tl_strdup(json_string_value(json_array_get(command, i)))))
            return false;
    return launch->arguments && count;
}

static bool make_environment(struct launch *launch, const json_t *variables)
{
    char **next = launch->environment = tl_calloc(json_array_size(variables) + 2, sizeof(char *));
    for (size_t i = 0; next && i < json_array_size(variables); i++) {
        const json_t *variable = json_array_get(variables, i);
        if (strncmp(json_string_value(variable), "PWD=", 4) != 0 && !(*next++ = tl_json_unescape_bytes(variable)))
            return false;
    }
    char *folder = NULL;
    if (!next || tl_asprintf(&folder, "PWD=%s", launch->folder) < 0)
        return false;
    *next = folder;
    launch->folder = folder + strlen("PWD="); // the recipe may be gone before the child is in it
    return true;
}

static bool is_named_in(const json_t *variables, const char *variable)
{
    size_t size = strcspn(variable, "=");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *other = json_string_value(json_array_get(variables, i));
        if (other && strcspn(other, "=") == size && strncmp(other, variable, size) == 0)
            return true;
    }
    return false;
}

json_t *tl_launch_settings(const json_t *recipe, const json_t *changes)
{
    json_auto_t *environment = json_array();
    json_t *variable = NULL;
    size_t i = 0;
    json_array_foreach(json_object_get(recipe, "environment"), i, variable)
        if (!is_named_in(changes, json_string_value(variable)) && json_array_append(environment, variable) < 0)
            return NULL;
    json_array_foreach(changes, i, variable)
        if (json_is_string(variable) && json_array_append(environment, variable) < 0)
            return NULL;
    return json_pack("{sOsO}", "project", json_object_get(recipe, "project"), "environment", environment);
}

static bool connect_fd(int fd, int *ours, int *theirs)
{
    int ends[2];
    bool is_socket = fd == TL_CONTROL_FD || fd == TL_LOG_FD;
    int type = (fd == TL_LOG_FD ? SOCK_SEQPACKET : SOCK_STREAM) | SOCK_CLOEXEC;
    if ((is_socket ? socketpair(AF_UNIX, type, 0, ends) : pipe2(ends, O_CLOEXEC)) < 0)
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

// From here on only calls that are safe between fork and exec.

static _Noreturn void fail_in_child(const char *doing, const char *what)
{
    const char *texts[] = {doing, what, ": ", strerrordesc_np(errno), "\n"};
    struct iovec parts[TL_LENGTH(texts)];
    for (size_t i = 0; i < TL_LENGTH(texts); i++)
        parts[i] = (struct iovec){(void *)texts[i], strlen(texts[i])};
    _exit(writev(STDERR_FILENO, parts, TL_LENGTH(parts)) < 0 ? 126 : 127);
}

// The runtime alone keeps both ends of a pipe. However it ends, one closes first, and the kernel then kills the whole
// group through the other. PR_SET_PDEATHSIG would spare the node's children, and so would an end that the node kept, if
// the node died just before the runtime.
static bool arm_lifeline(int fd)
{
    return fcntl(fd, F_SETOWN, -getpid()) == 0 && fcntl(fd, F_SETSIG, SIGKILL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

static bool place_descriptors(int fds[TL_CHILD_FDS])
{
    // Out of the way first, as one may sit where another belongs.
    for (int fd = 0; fd < TL_CHILD_FDS; fd++)
        if (fds[fd] < TL_CHILD_FDS && (fds[fd] = fcntl(fds[fd], F_DUPFD, TL_CHILD_FDS)) < 0)
            return false;
    for (int fd = 0; fd < TL_CHILD_FDS; fd++)
        if (dup2(fds[fd], fd) < 0)
            return false;
    // Now, not at the exec: while that waits for a disk, this child would keep other nodes' lifelines open.
    closefrom(TL_CHILD_FDS);
    return true;
}

static _Noreturn void become_child(struct launch *launch)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (setsid() < 0 || !arm_lifeline(launch->lifeline[0]) || !arm_lifeline(launch->lifeline[1]) ||
        !place_descriptors(launch->theirs))
        fail_in_child("cannot prepare a process for ", launch->arguments[0]);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (chdir(launch->folder) < 0)
        fail_in_child("cannot enter the project folder ", launch->folder);
    execve(launch->arguments[0], launch->arguments, launch->environment);
    fail_in_child("cannot run ", launch->arguments[0]);
}

// A fork copies every map of every node, which makes a load quadratic. A child that borrows this memory copies none,
// but suspends its parent until the exec. So its parent is a thread of its own, and the loop waits only for the child's
// ID.
struct spawning {
    struct launch launch; // owns its lists
    _Atomic pid_t pid;    // or -1, after `error`
    int error;
    _Atomic int owners; // the loop and the thread
};

static void release_spawn(struct spawning *spawning)
{
    if (--spawning->owners)
        return;
    free_list(spawning->launch.arguments);
    free_list(spawning->launch.environment);
    free(spawning);
}

// Only a hint to look at `pid` again, as a child may be killed before it can post.
static sem_t birth_news;

static int run_child(void *launch)
{
    sem_post(&birth_news);
    become_child(launch);
}

static void *run_parent(void *argument)
{
    struct spawning *spawning = argument;
    _Alignas(16) char stack[CHILD_STACK_SIZE];
    int flags = CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID | SIGCHLD;
    pid_t pid = clone(run_child, stack + sizeof stack, flags, &spawning->launch, &spawning->pid);
    // The kernel wrote a child's ID long ago. QEMU does not: it forks instead, and returns at once.
    if (pid < 0)
        spawning->error = errno;
    spawning->pid = pid;
    sem_post(&birth_news);
    release_spawn(spawning);
    return NULL;
}

static void init_spawn_signal(void)
{
    sem_init(&birth_news, 0, 0);
}

static void await_child_pid(const struct spawning *spawning)
{
    while (!spawning->pid) {
        int64_t until_ns = tl_now_ns() + BIRTH_POLL_NS;
        sem_clockwait(&birth_news, CLOCK_MONOTONIC, &(struct timespec){until_ns / TL_SECOND, until_ns % TL_SECOND});
    }
}

// Takes the launch's lists.
static pid_t fork_child(struct launch *launch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_spawn_signal);
    struct spawning *spawning = tl_malloc(sizeof *spawning);
    if (!spawning)
        return -1;
    *spawning = (struct spawning){.launch = *launch, .owners = 2};
    launch->arguments = launch->environment = NULL;

    // Blocked, or the child could run the runtime's handlers before it has reset them.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t parent = 0;
    int error = pthread_create(&parent, NULL, run_parent, spawning);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pid_t pid = -1;
    if (error) {
        spawning->owners = 1;
    } else {
        pthread_detach(parent);
        await_child_pid(spawning);
        pid = spawning->pid;
        error = spawning->error;
    }
    release_spawn(spawning);
    errno = error;
    return pid;
}

const char *tl_spawn_advice(int error)
{
    return error == EMFILE   ? " (raise the hard limit of `ulimit -n`)"
           : error == EAGAIN ? " (raise `ulimit -u`, or the limit on tasks of its service or container)"
                             : "";
}

pid_t tl_spawn(const json_t *command, const json_t *recipe, int ours[TL_CHILD_FDS], int lifeline[2],
               struct tl_error *err)
{
    __attribute__((cleanup(free_launch))) struct launch launch = {.folder = tl_json_get_text(recipe, "project", "/"),
                                                                  .lifeline = {-1, -1}};
    for (int fd = 0; fd < TL_CHILD_FDS; fd++)
        ours[fd] = launch.theirs[fd] = -1;

    launch.theirs[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool is_ready = launch.theirs[STDIN_FILENO] >= 0 && pipe2(launch.lifeline, O_CLOEXEC) == 0 &&
                    make_arguments(&launch, command) &&
                    make_environment(&launch, json_object_get(recipe, "environment"));
    for (int fd = STDOUT_FILENO; is_ready && fd < TL_CHILD_FDS; fd++)
        is_ready = connect_fd(fd, &ours[fd], &launch.theirs[fd]);
    pid_t pid = is_ready ? fork_child(&launch) : -1;
    if (pid >= 0) {
        lifeline[0] = tl_take_fd(&launch.lifeline[0]);
        lifeline[1] = tl_take_fd(&launch.lifeline[1]);
        return pid;
    }

    tl_fail_errno(err, "cannot start a process%s", tl_spawn_advice(errno));
    for (int fd = 0; fd < TL_CHILD_FDS; fd++)
        tl_close(&ours[fd]);
    return -1;
}
