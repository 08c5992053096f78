#include "client/run/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "wire/json.h"

#define TIMEOUT_S 20
#define RETRY_NS (3 * TL_MILLISECOND)
#define RELAUNCH_NS (200 * TL_MILLISECOND)

// A runtime that was launched, until it listens or exits.
struct daemon {
    int stderr_fd; // -1 when there is none
    struct tl_buffer output;
};

static void close_daemon(struct daemon *daemon)
{
    tl_close(&daemon->stderr_fd);
    tl_buffer_free(&daemon->output);
}

static void close_from(int first)
{
    if (close_range((unsigned)first, ~0u, 0) == 0)
        return;
    for (long fd = first, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++) // before Linux 5.9
        close((int)fd);
}

// It takes nothing along that ties it to this process: no terminal, folder, descriptor or signal setting.
static _Noreturn void exec_runtime(const char *program, int stderr_fd)
{
    int nothing = open("/dev/null", O_RDWR);
    dup2(stderr_fd, STDERR_FILENO);
    if (nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 && chdir("/") == 0) {
        close_from(STDERR_FILENO + 1);
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        execl(program, program, "runtime", "--on-demand", (char *)NULL);
    }
    perror(program);
    _exit(1);
}

static int launch(struct daemon *daemon, struct tl_error *err)
{
    char program[PATH_MAX];
    int ends[2];
    if (tl_own_program(program, err) < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return tl_fail_errno(err, "cannot launch the runtime");
    daemon->stderr_fd = ends[0];
    TL_AUTO_CLOSE int write_end = ends[1];
    pid_t child = fork();
    if (child < 0)
        return tl_fail_errno(err, "cannot launch the runtime");
    if (child == 0) {
        // The second fork leaves it to init, and unable to gain a terminal.
        setsid();
        pid_t grandchild = fork();
        if (grandchild == 0)
            exec_runtime(program, write_end);
        if (grandchild < 0)
            dprintf(write_end, "cannot fork: %m");
        _exit(0);
    }
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return 0;
}

// Waits a moment. One that exits in silence has found another runtime, which is starting or exiting.
static int read_stderr(struct daemon *daemon, int cancel_fd, struct tl_error *err)
{
    struct pollfd readable = {.fd = daemon->stderr_fd, .events = POLLIN};
    int status = tl_wait(cancel_fd, &readable, 1, tl_now_ns() + RETRY_NS, err);
    if (status <= 0)
        return status;
    char text[sizeof err->message];
    ssize_t size = TEMP_FAILURE_RETRY(read(daemon->stderr_fd, text, sizeof text));
    if (size > 0) {
        tl_buffer_add(&daemon->output, text, (size_t)size);
        return 0;
    }
    tl_close(&daemon->stderr_fd);
    const char *output = tl_buffer_text(&daemon->output);
    output += strncmp(output, "error: ", strlen("error: ")) == 0 ? strlen("error: ") : 0;
    return *output ? tl_fail(err, "cannot launch the runtime: %.*s", (int)strcspn(output, "\n"), output) : 0;
}

// A runtime that is exiting may take a connection, but one that has answered stays while that is open.
static int ping(struct tl_connection *connection, struct tl_error *err)
{
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    int status = tl_connection_open(connection, err);
    if (status == 0)
        status = tl_connection_ask(connection, json_pack("{ss}", "op", "streams"), &reply, err);
    return status == TL_RUNTIME_LOST ? TL_NO_RUNTIME : status;
}

int tl_launch_and_connect(struct tl_connection *connection, int64_t grace_ns, struct tl_error *err)
{
    __attribute__((cleanup(close_daemon))) struct daemon daemon = {.stderr_fd = -1};
    int64_t launch_ns = tl_now_ns() + grace_ns, give_up_ns = launch_ns + TIMEOUT_S * TL_SECOND;
    int status = 0;
    while ((status = ping(connection, err)) == TL_NO_RUNTIME) {
        if (tl_now_ns() > give_up_ns) {
            char log[PATH_MAX] = TL_RUNTIME_LOG_FILE;
            tl_state_path(log, TL_RUNTIME_LOG_FILE, NULL);
            return tl_fail(err, "no runtime came up in %d s: another may hold the lock, or it died. See %s", TIMEOUT_S,
                           log);
        }
        if (daemon.stderr_fd < 0 && tl_now_ns() >= launch_ns) {
            launch_ns = tl_now_ns() + RELAUNCH_NS;
            if (launch(&daemon, err) < 0)
                return -1;
        }
        if ((status = read_stderr(&daemon, connection->cancel_fd, err)) < 0)
            break;
    }
    return status;
}
