#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "runtime/serve.h"
#include "wire/json.h"

#define PATIENCE_SECONDS 20
#define RETRY_NS (3 * TL_MILLISECOND)
#define RELAUNCH_NS (200 * TL_MILLISECOND)

// A runtime that was launched, until it listens or exits.
struct newborn {
    int stderr_fd; // -1 when there is none
    struct tl_buffer complaint;
};

static void forget_newborn(struct newborn *newborn)
{
    tl_close(&newborn->stderr_fd);
    tl_buffer_free(&newborn->complaint);
}

static void close_from(int first)
{
    if (close_range((unsigned)first, ~0u, 0) == 0)
        return;
    for (long fd = first, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++) // before Linux 5.9
        close((int)fd);
}

// It takes nothing along that ties it to this command: no terminal, folder, descriptor or signal setting.
static _Noreturn void become_runtime(const char *program, int stderr_fd)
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
    _exit(TL_EXIT_REFUSED);
}

static int launch(struct newborn *newborn, struct tl_error *err)
{
    char program[PATH_MAX];
    int ends[2];
    if (tl_own_program(program, err) < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return tl_fail_errno(err, "cannot launch the runtime");
    newborn->stderr_fd = ends[0];
    TL_AUTO_CLOSE int write_end = ends[1];
    pid_t child = fork();
    if (child < 0)
        return tl_fail_errno(err, "cannot launch the runtime");
    if (child == 0) {
        // The second fork leaves it to init, and unable to gain a terminal.
        setsid();
        pid_t grandchild = fork();
        if (grandchild == 0)
            become_runtime(program, write_end);
        if (grandchild < 0)
            dprintf(write_end, "cannot fork: %m");
        _exit(0);
    }
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return 0;
}

// Waits a moment. One that exits without a word has found another runtime, which is starting or exiting.
static int hear_newborn(struct newborn *newborn, int cancel_fd, struct tl_error *err)
{
    struct pollfd words = {.fd = newborn->stderr_fd, .events = POLLIN};
    int status = tl_wait(cancel_fd, &words, 1, tl_now_ns() + RETRY_NS, err);
    if (status <= 0)
        return status;
    char text[sizeof err->message];
    ssize_t size = TEMP_FAILURE_RETRY(read(newborn->stderr_fd, text, sizeof text));
    if (size > 0) {
        tl_buffer_add(&newborn->complaint, text, (size_t)size);
        return 0;
    }
    tl_close(&newborn->stderr_fd);
    const char *complaint = tl_buffer_text(&newborn->complaint);
    complaint += strncmp(complaint, "error: ", strlen("error: ")) == 0 ? strlen("error: ") : 0;
    return *complaint ? tl_fail(err, "cannot launch the runtime: %.*s", (int)strcspn(complaint, "\n"), complaint) : 0;
}

// A runtime that is exiting may take a connection, but one that has answered stays while that is open.
static int greet(struct tl_connection *connection, struct tl_error *err)
{
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    int status = tl_connection_open(connection, err);
    if (status == 0)
        status = tl_connection_ask(connection, json_pack("{ss}", "op", "streams"), &reply, err);
    return status == TL_RUNTIME_LOST ? TL_NO_RUNTIME : status;
}

int tl_launch_and_connect(struct tl_connection *connection, int64_t grace_ns, struct tl_error *err)
{
    __attribute__((cleanup(forget_newborn))) struct newborn newborn = {.stderr_fd = -1};
    int64_t launch_ns = tl_now_ns() + grace_ns, give_up_ns = launch_ns + PATIENCE_SECONDS * TL_SECOND;
    int status = 0;
    while ((status = greet(connection, err)) == TL_NO_RUNTIME) {
        if (tl_now_ns() > give_up_ns) {
            char log[PATH_MAX] = TL_RUNTIME_LOG_FILE;
            tl_state_path(log, TL_RUNTIME_LOG_FILE, NULL);
            return tl_fail(err, "no runtime came up in %d s: another may hold the lock, or it died. See %s",
                           PATIENCE_SECONDS, log);
        }
        if (newborn.stderr_fd < 0 && tl_now_ns() >= launch_ns) {
            launch_ns = tl_now_ns() + RELAUNCH_NS;
            if (launch(&newborn, err) < 0)
                return -1;
        }
        if ((status = hear_newborn(&newborn, connection->cancel_fd, err)) < 0)
            break;
    }
    return status;
}

int tl_runtime_main(const json_t *arguments)
{
    struct tl_error err;
    bool on_demand = tl_json_get_bool(arguments, "on_demand");
    int status = tl_runtime_serve(on_demand, &err);
    return status == 0 || (on_demand && status == TL_RUNTIME_EXISTS) ? TL_EXIT_DONE : tl_say_error(err.message);
}

static const struct tl_option options[] = {
    {.name = "on_demand", .hidden = true, .help = "Exit after holding nothing for a while"},
    {0},
};

const struct tl_usage tl_runtime_usage = {
    .name = "runtime",
    .summary = "Run the runtime in the foreground",
    .details =
        "There is one for each user and machine, and it holds every stream. SIGINT or SIGTERM stops its streams, "
        "and it exits 0.\n"
        "You need this only under a service manager, or to watch its own log: `run`, `dev` and `start` launch "
        "one in the background when there is none, and that one exits once it has held nothing for a while.",
    .examples = "tatolab runtime",
    .options = options,
};

int tl_ask_if_running(const char *op, json_t **result, struct tl_error *err)
{
    TL_AUTO_CONNECTION struct tl_connection connection = TL_CONNECTION_INIT(-1);
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    int status = tl_connection_open(&connection, err);
    if (status == 0)
        status = tl_connection_ask(&connection, json_pack("{ss}", "op", op), &reply, err);
    *result = status == 0 ? json_incref(reply.body) : NULL;
    // One that had nothing to do may just have exited.
    return status == TL_NO_RUNTIME || status == TL_RUNTIME_LOST ? 0 : status;
}
