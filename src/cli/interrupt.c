#include "cli/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <tatolab/clock.h>

#include "base/util.h"

// `timeout` signals a command and then its group, and a closing terminal's shell repeats the hang-up: one request.
#define ECHO_NS (100 * TL_MILLISECOND)

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t caught;
static _Atomic int64_t caught_ns;
static int wake_fd = -1;

static void die_of(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number)
{
    int cause = errno;
    if (!caught) {
        caught_ns = tl_now_ns();
        caught = number;
        eventfd_write(wake_fd, 1);
    } else if (tl_now_ns() - caught_ns > ECHO_NS) {
        die_of(number);
    }
    errno = cause;
}

// Also signals that were ignored, as a script's `&` leaves SIGINT. Only `nohup` is respected.
static void catch_signals(void)
{
    // No SA_RESTART, so that a write to a full pipe returns.
    struct sigaction action = {.sa_handler = on_signal}, before;
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < TL_LENGTH(signals); i++)
        sigaddset(&action.sa_mask, signals[i]);
    for (size_t i = 0; i < TL_LENGTH(signals); i++)
        if (signals[i] != SIGHUP || sigaction(SIGHUP, NULL, &before) < 0 || before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

int tl_interrupt_open(bool watch_stdout, struct tl_error *err)
{
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int either = epoll_create1(EPOLL_CLOEXEC);
    if (wake_fd < 0 || either < 0 ||
        epoll_ctl(either, EPOLL_CTL_ADD, wake_fd, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return tl_fail_errno(err, "cannot wait for signals");
    // With no events asked for, only a pipe's closing is reported. A file cannot be watched, and a terminal has SIGHUP.
    if (watch_stdout && !isatty(STDOUT_FILENO))
        epoll_ctl(either, EPOLL_CTL_ADD, STDOUT_FILENO, &(struct epoll_event){0});
    catch_signals();
    return either;
}

int tl_interrupt_signal(void)
{
    return caught;
}

void tl_interrupt_pass_on(void)
{
    if (caught)
        die_of(caught);
}
