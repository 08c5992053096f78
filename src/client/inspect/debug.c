// `debug`: relays between stdin and the pdb of a node that has reached breakpoint(). Each pause has its own socket.
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "client/call.h"

// As in python/tatolab/_host/debugger.py. A line is sent only when asked for, so none is lost when a pause ends.
#define WANTS_LINE '\x05'
#define HAS_QUIT '\x04'
#define LOOK_EVERY_NS (100 * TL_MILLISECOND)

struct terminal {
    const struct tl_call *call;
    struct tl_buffer typed;
    bool has_ended; // stdin has
    bool has_quit;
};

static int read_stdin(struct terminal *terminal, int other_fd, int64_t until_ns, struct tl_error *err)
{
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {other_fd, POLLRDHUP, 0}};
    int status = tl_wait(terminal->call->caller->cancel_fd, fds, TL_LENGTH(fds), until_ns, err);
    char data[4096];
    ssize_t size = status > 0 && !fds[1].revents ? read(STDIN_FILENO, data, sizeof data) : 0;
    tl_buffer_add(&terminal->typed, data, (size_t)TL_MAX(size, 0));
    terminal->has_ended = status > 0 && size <= 0;
    return TL_MIN(status, 0);
}

static int send_line(struct terminal *terminal, int fd, struct tl_error *err)
{
    struct tl_buffer *typed = &terminal->typed;
    int status = 0;
    while (status == 0 && !terminal->has_ended && !memchr(tl_buffer_text(typed), '\n', typed->size))
        status = read_stdin(terminal, fd, TL_FOREVER, err);
    const char *text = tl_buffer_text(typed), *end = memchr(text, '\n', typed->size);
    size_t size = end ? (size_t)(end - text) + 1 : typed->size;
    send(fd, text, size, MSG_NOSIGNAL);
    tl_buffer_consume(typed, size);
    if (!end)
        shutdown(fd, SHUT_WR);
    return status;
}

static int end_pause(const struct terminal *terminal, struct tl_error *err)
{
    json_auto_t *item = json_pack("{ss}", "text", terminal->has_ended || !isatty(STDIN_FILENO) ? "\n" : "");
    int status = tl_call_emit(terminal->call, (struct tl_item){item}, err);
    tl_call_note(terminal->call, "%s is no longer paused", tl_call_text(terminal->call, "node"));
    return status;
}

static int relay(struct terminal *terminal, int fd, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    for (;;) {
        int status = tl_wait(terminal->call->caller->cancel_fd, &(struct pollfd){fd, POLLIN, 0}, 1, TL_FOREVER, err);
        char data[4096];
        ssize_t size = status > 0 ? read(fd, data, sizeof data) : 0;
        if (size <= 0)
            return status < 0 ? status : end_pause(terminal, err);
        // Either mark is the last thing that pdb sends before it waits or hangs up.
        bool wants_line = data[size - 1] == WANTS_LINE;
        terminal->has_quit = data[size - 1] == HAS_QUIT;
        tl_buffer_add(&text, data, (size_t)size - (wants_line || terminal->has_quit));
        if (!wants_line && !terminal->has_quit && data[size - 1] != '\n')
            continue; // perhaps in the middle of a character
        json_auto_t *item = json_pack("{so}", "text", tl_json_text_n(tl_buffer_text(&text), text.size));
        tl_buffer_clear(&text);
        if ((status = tl_call_emit(terminal->call, (struct tl_item){item}, err)) < 0 ||
            (wants_line && (status = send_line(terminal, fd, err)) < 0))
            return status;
    }
}

static bool says_quit(const struct tl_buffer *typed)
{
    const char *text = tl_buffer_text(typed);
    return strncmp(text, "q\n", 2) == 0 || strncmp(text, "quit\n", 5) == 0 || strncmp(text, "exit\n", 5) == 0;
}

static int attend(struct terminal *terminal, struct tl_connection *connection, struct tl_error *err)
{
    const struct tl_call *call = terminal->call;
    int status = tl_connection_open(connection, err);
    for (unsigned looks = 0; status == 0 && !terminal->has_quit; looks++) {
        TL_AUTO_MESSAGE struct tl_message reply = {0};
        json_t *request = TL_JSON_COPY(json_pack("{ss}", "op", "debug"), call->arguments, "stream", "node");
        if ((status = tl_connection_ask(connection, request, &reply, err)) < 0)
            break;
        if (reply.fd_count) {
            status = relay(terminal, reply.fds[0], err);
            looks = 0;
        } else if (tl_json_get_bool(reply.body, "is_paused") && !looks) {
            return tl_fail(err,
                           "another `tatolab debug` has the prompt of %s, or a statement that was typed there still "
                           "runs. A restart of the node ends both",
                           tl_call_text(call, "node"));
        } else if (says_quit(&terminal->typed)) {
            terminal->has_quit = true;
        } else if (terminal->typed.size && !isatty(STDIN_FILENO)) {
            status = tl_sleep(call->caller->cancel_fd, LOOK_EVERY_NS, err);
        } else {
            tl_buffer_clear(&terminal->typed);
            if (looks == 2)
                tl_call_note(call, "waiting for %s to reach a breakpoint(). `quit` leaves", tl_call_text(call, "node"));
            status = read_stdin(terminal, -1, tl_now_ns() + LOOK_EVERY_NS, err);
        }
        terminal->has_quit |= terminal->has_ended && !terminal->typed.size;
    }
    return status;
}

static int debug(struct tl_call *call, struct tl_error *err)
{
    if (!call->caller->has_stdin)
        return tl_call_misused(err, "debug needs a terminal");
    struct terminal terminal = {call};
    TL_AUTO_CONNECTION struct tl_connection connection = tl_connection_for(call->caller);
    int status = attend(&terminal, &connection, err);
    tl_buffer_free(&terminal.typed);
    return status;
}

static const struct tl_option options[] = {
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .positional = true,
     .required = true,
     .help = "The stream's name"},
    {.name = "node",
     .type = TL_OPTION_TEXT,
     .value_name = "NODE",
     .positional = true,
     .required = true,
     .help = "A Python node with a `breakpoint()`"},
    {0},
};

const struct tl_operation tl_debug_operation = {
    .usage = {.name = "debug",
              .summary = "Open pdb in a node that has reached breakpoint()",
              .details = "If the node has not reached one yet, this waits for it. `continue` runs on to the next "
                         "breakpoint. `quit`, Ctrl-D and Ctrl-C leave, and the node goes on.",
              .examples = "tatolab debug porch detector",
              .options = options},
    .changes_streams = true,
    .run = debug,
};
