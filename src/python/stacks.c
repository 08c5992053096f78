// Tells `diagnose` where this node's threads are, even while one of them holds the GIL and never lets go.
//
// A signal would cut short the very call that is being looked at, so a thread of its own waits for the request. The
// stacks are written by faulthandler, which needs no GIL but may crash on frames that change as it reads them. So it
// runs in a copy of the process, where nothing changes and a crash does no harm.
#include "native.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Records go up this socket, and requests come down it.
#define LOG_SOCKET 4
#define COPY_SECONDS 5

static void (*write_stacks)(int signal_number);

// faulthandler offers its writer only as a signal's handler. The signal is given back at once.
static int borrow_writer(void)
{
    struct sigaction before, theirs;
    sigaction(SIGRTMAX, NULL, &before);
    TL_OWNED PyObject *module = PyImport_ImportModule("faulthandler");
    TL_OWNED PyObject *done = module ? PyObject_CallMethod(module, "register", "ii", SIGRTMAX, STDERR_FILENO) : NULL;
    if (!done)
        return -1;
    sigaction(SIGRTMAX, &before, &theirs);
    write_stacks = theirs.sa_handler;
    return 0;
}

// The copy pins the node's memory, and whoever asked may never read.
static void limit_life(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    alarm(COPY_SECONDS);
}

static void answer(int fd)
{
    // Not fork: this runs no one's fork handlers, sends no SIGCHLD, and makes a child that the node's `wait` ignores.
    pid_t copy = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (copy == 0) {
        prctl(PR_SET_DUMPABLE, 0L);
        limit_life();
        if (dup2(fd, STDERR_FILENO) >= 0) {
            closefrom(STDERR_FILENO + 1);
            write_stacks(SIGRTMAX);
        }
        syscall(SYS_exit_group, 0L);
    }
    close(fd);
    if (copy > 0)
        waitpid(copy, NULL, __WCLONE);
}

static void *serve(void *unused)
{
    for (;;) {
        int fd = -1;
        alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)], byte;
        struct iovec data = {&byte, 1};
        struct msghdr packet = {
            .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
        ssize_t size = recvmsg(LOG_SOCKET, &packet, MSG_CMSG_CLOEXEC);
        if (size == 0 || (size < 0 && errno != EINTR))
            return unused;
        const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&packet) : NULL;
        if (header && header->cmsg_type == SCM_RIGHTS) {
            memcpy(&fd, CMSG_DATA(header), sizeof fd);
            answer(fd);
        }
    }
}

int tl_py_serve_stacks(void)
{
    if (borrow_writer() < 0)
        return -1;
    // The node's signals are for its own threads. Without this thread it still runs, and only shows no stack.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return 0;
}
