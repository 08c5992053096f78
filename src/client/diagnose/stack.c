// Fetching a Python node's stacks, and cutting them down to the user's frames.
#include <unistd.h>

#include "base/fd.h"
#include "client/diagnose/diagnosis.h"

#define PATIENCE_NS (3 * TL_SECOND)
#define PATIENCE_IN_ALL_NS (10 * TL_SECOND)
#define LONGEST_DUMP (8 * TL_MIB)
#define FRAMES_SHOWN 20
#define OTHER_THREADS_SHOWN 4

static int read_to_end(struct tl_diagnosis *diag, int fd, struct tl_buffer *dump, struct tl_error *err)
{
    if (!diag->stacks_until_ns)
        diag->stacks_until_ns = tl_now_ns() + PATIENCE_IN_ALL_NS;
    int64_t until_ns = TL_MIN(tl_now_ns() + PATIENCE_NS, diag->stacks_until_ns);
    while (dump->size < LONGEST_DUMP) {
        char data[4096];
        int status = tl_wait(diag->call->caller->cancel_fd, &(struct pollfd){fd, POLLIN, 0}, 1, until_ns, err);
        ssize_t size = status > 0 ? read(fd, data, sizeof data) : 0;
        if (size <= 0)
            return TL_MIN(status, 0);
        tl_buffer_add(dump, data, (size_t)size);
    }
    return 0;
}

static int fetch(struct tl_diagnosis *diag, const struct tl_diag_node *node, struct tl_buffer *dump,
                 struct tl_error *err)
{
    TL_AUTO_CONNECTION struct tl_connection connection = tl_connection_for(diag->call->caller);
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    int status = tl_connection_open(&connection, err);
    if (status == 0)
        status = tl_connection_ask(
            &connection, json_pack("{ssssss}", "op", "stack", "stream", node->stream, "node", node->name), &reply, err);
    return status == 0 && reply.fd_count == 1 ? read_to_end(diag, reply.fds[0], dump, err) : status;
}

static bool is_users_frame(const char *line)
{
    return strncmp(line, "  File ", 7) == 0 && !strstr(line, "/tatolab/_") && !strstr(line, "\"<frozen importlib");
}

// Returns whether the thread has any such frame. Cuts up `lines`.
static bool explain_thread(json_t *finding, const char *title, char *lines)
{
    int frames = 0;
    for (const char *line; (line = strsep(&lines, "\n"));) {
        if (!is_users_frame(line))
            continue;
        if (!frames++)
            tl_explain(finding, "\n%s, most recent call first:", title);
        if (frames <= FRAMES_SHOWN)
            tl_explain(finding, "\n%s", line);
    }
    if (frames > FRAMES_SHOWN)
        tl_explain(finding, "\n  and %d more", frames - FRAMES_SHOWN);
    return frames;
}

// Blank lines part the threads, and the one that runs the hooks comes last.
static char *take_last_thread(struct tl_buffer *dump)
{
    size_t start = dump->size;
    while (start && !(start >= 2 && memcmp(dump->data + start - 2, "\n\n", 2) == 0))
        start--;
    tl_buffer_resize(dump, start ? start - 2 : dump->size);
    dump->size = start ? dump->size : 0;
    return dump->data + start;
}

// faulthandler stops after 100 threads, with dots of its own.
static bool is_cut_short(const struct tl_buffer *dump)
{
    return dump->data[dump->size - 1] != '\n' || strstr(dump->data, "\n...\n");
}

int tl_explain_stack(struct tl_diagnosis *diag, const struct tl_diag_node *node, json_t *finding, struct tl_error *err)
{
    if (!finding || !tl_json_get_bool(node->vitals, "python"))
        return 0;
    TL_AUTO_BUFFER struct tl_buffer dump = {0};
    if (fetch(diag, node, &dump, err) == TL_CANCELLED)
        return TL_CANCELLED;
    if (!dump.size) {
        tl_explain(finding, "\nIt did not answer when asked for its stack");
        return 0;
    }
    if (is_cut_short(&dump))
        tl_explain(finding, "\nIt has too many threads to show the one that runs its hooks");
    else
        explain_thread(finding, "Its stack", take_last_thread(&dump));
    for (int shown = 0; dump.size && shown < OTHER_THREADS_SHOWN;)
        shown += explain_thread(finding, "Another of its threads", take_last_thread(&dump));
    return 0;
}

bool tl_is_importing(struct tl_diagnosis *diag, const struct tl_diag_node *node)
{
    TL_AUTO_BUFFER struct tl_buffer dump = {0};
    struct tl_error ignored;
    return tl_json_get_bool(node->vitals, "python") && fetch(diag, node, &dump, &ignored) == 0 && dump.size &&
           strstr(take_last_thread(&dump), " in import_class\n");
}
