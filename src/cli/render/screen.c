#include "cli/render/screen.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/util.h"
#include "cli/render/output.h"

// The alternate screen, with no cursor and no wrapping; and back.
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

#define FAR (INT_MAX / 2)

static struct winsize terminal_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    // A serial line does not know.
    return size.ws_col && size.ws_row ? size : (struct winsize){.ws_row = 24, .ws_col = 80};
}

int tl_terminal_width(void)
{
    return isatty(STDOUT_FILENO) ? terminal_size().ws_col : 0;
}

static bool is_in_background(void)
{
    pid_t owner = tcgetpgrp(STDOUT_FILENO);
    return owner > 0 && owner != getpgrp();
}

static int watch(struct tl_screen *screen, int operation, int fd)
{
    return epoll_ctl(screen->events_fd, operation, fd, &(struct epoll_event){.events = EPOLLIN});
}

static void set_modes(struct tl_screen *screen)
{
    struct termios modes = screen->saved;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    tl_out_text(ENTER);
}

static void enter(struct tl_screen *screen)
{
    tcgetattr(STDOUT_FILENO, &screen->saved);
    set_modes(screen);
    if (isatty(STDIN_FILENO))
        watch(screen, EPOLL_CTL_ADD, STDIN_FILENO);
    screen->is_entered = true;
}

static void leave(struct tl_screen *screen)
{
    if (!screen->is_entered)
        return;
    screen->is_entered = false;
    watch(screen, EPOLL_CTL_DEL, STDIN_FILENO);
    tl_out_text(LEAVE);
    tl_out_flush();
    if (!is_in_background())
        tcsetattr(STDOUT_FILENO, TCSANOW, &screen->saved);
}

int tl_screen_open(struct tl_screen *screen, struct tl_error *err)
{
    static const int numbers[] = {SIGWINCH, SIGTSTP, SIGCONT, SIGQUIT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < TL_LENGTH(numbers); i++)
        sigaddset(&signals, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    *screen = (struct tl_screen){.events_fd = epoll_create1(EPOLL_CLOEXEC),
                                 .signals_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    return watch(screen, EPOLL_CTL_ADD, screen->signals_fd) < 0 ? tl_fail_errno(err, "cannot watch the terminal") : 0;
}

void tl_screen_close(struct tl_screen *screen)
{
    leave(screen);
    tl_close(&screen->events_fd);
    tl_close(&screen->signals_fd);
}

// Returns when the command is continued.
static void suspend(struct tl_screen *screen)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    leave(screen);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

static bool take_signals(struct tl_screen *screen)
{
    struct signalfd_siginfo signal;
    while (read(screen->signals_fd, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGQUIT)
            return false;
        if (signal.ssi_signo == SIGTSTP)
            suspend(screen);
        // SIGSTOP gives no notice, and the shell has had the terminal since.
        if (signal.ssi_signo == SIGCONT && is_in_background())
            leave(screen);
        else if (signal.ssi_signo == SIGCONT && screen->is_entered)
            set_modes(screen);
    }
    return true;
}

// Acts on the first key of `typed`, and returns its size.
static size_t scroll(struct tl_screen *screen, const char *typed)
{
    const int page = screen->page_lines;
    const struct {
        const char *sequence;
        int lines;
    } keys[] = {{"j", 1},          {"\033[B", 1},      {"\033OB", 1},   {"k", -1},
                {"\033[A", -1},    {"\033OA", -1},     {" ", page},     {"\033[6~", page},
                {"b", -page},      {"\033[5~", -page}, {"g", -FAR},     {"\033[H", -FAR},
                {"\033[1~", -FAR}, {"G", FAR},         {"\033[F", FAR}, {"\033[4~", FAR}};
    for (size_t i = 0; i < TL_LENGTH(keys); i++) {
        size_t size = strlen(keys[i].sequence);
        if (strncmp(typed, keys[i].sequence, size) == 0) {
            screen->first_line = TL_MIN(TL_MAX(screen->first_line + keys[i].lines, 0), FAR);
            return size;
        }
    }
    return 1;
}

static bool take_keys(struct tl_screen *screen)
{
    char typed[256] = {0};
    struct pollfd keyboard = {.fd = STDIN_FILENO, .events = POLLIN};
    if (!screen->is_entered || !isatty(STDIN_FILENO) || poll(&keyboard, 1, 0) <= 0)
        return true;
    ssize_t size = read(STDIN_FILENO, typed, sizeof typed - 1);
    for (ssize_t at = 0; at < size; at += (ssize_t)scroll(screen, typed + at))
        if (typed[at] == 'q')
            return false;
    return size != 0;
}

bool tl_screen_take_events(struct tl_screen *screen)
{
    return take_signals(screen) && take_keys(screen);
}

static void add_bottom_line(const struct tl_screen *screen, struct winsize size, int lines, const char *status)
{
    char range[80] = "", line[256];
    if (lines > screen->page_lines)
        snprintf(range, sizeof range, "  lines %d-%d of %d: arrows and space scroll", screen->first_line + 1,
                 screen->first_line + screen->page_lines, lines);
    snprintf(line, sizeof line, "%s  q quits%s", status, range);
    bool has_colour = tl_has_colour(STDOUT_FILENO);
    tl_out_printf("\033[%d;1H\033[K%s%-*.*s%s", size.ws_row, has_colour ? "\033[7m" : "", size.ws_col, size.ws_col,
                  line, has_colour ? "\033[0m" : "");
}

bool tl_screen_show(struct tl_screen *screen, const char *text, const char *status)
{
    if (is_in_background())
        return true;
    if (!screen->is_entered)
        enter(screen);
    struct winsize size = terminal_size();
    int lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    screen->page_lines = size.ws_row - 1;
    screen->first_line = TL_MAX(TL_MIN(screen->first_line, lines - screen->page_lines), 0);

    // One write, and each row erased just before it is filled, so that nothing flickers.
    for (int row = -screen->first_line; row < screen->page_lines; row++) {
        size_t length = strcspn(text, "\n");
        if (row >= 0)
            tl_out_printf("\033[%d;1H\033[K%.*s", row + 1, (int)length, text);
        text += length + (text[length] != '\0');
    }
    add_bottom_line(screen, size, lines, status);
    return tl_out_flush();
}
