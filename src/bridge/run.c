// The bridge's main thread: the runtime's messages, other machines' notes, and sending bags.
#include "bridge/run.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "bridge/dispatch.h"
#include "wire/json.h"

// How long it sends before it looks at its sockets again.
#define TURN_NS TL_MILLISECOND
// For the last bags of ended streams, of the time that the runtime gives it to end.
#define LINGER_NS TL_SECOND

static int take_setup(struct tl_bridge *bridge, struct tl_message *message, struct tl_error *err)
{
    const json_t *body = message->body, *joined = json_object_get(body, "joined");
    if (tl_json_get_int(body, "protocol", 0) != TL_PROTOCOL)
        return tl_fail(err, "the runtime is from another version of Tatolab: stop it with `kill %d`", getppid());
    tl_text_copy(bridge->runtime_id, sizeof bridge->runtime_id, tl_json_get_text(body, "runtime_id", ""));
    tl_text_copy(bridge->machine, sizeof bridge->machine, tl_json_get_text(body, "machine", ""));
    tl_text_copy(bridge->identity, sizeof bridge->identity, tl_json_get_text(joined, "identity", ""));
    uint64_t random = 0;
    tl_random(&random, sizeof random);
    // Apart from the TL_ASKS values, and exact in any reader of JSON.
    bridge->instance = (int64_t)(random >> 12) + 2;

    bridge->page = tl_memory_map(message->fds[0], 0, sizeof *bridge->page, true, err);
    bridge->wake_fd = tl_take_fd(&message->fds[1]);
    if (!bridge->page || tl_pool_open(&bridge->pool, tl_take_fd(&message->fds[2]), err) < 0 ||
        tl_holder_init(&bridge->holder, &bridge->pool, (uint32_t)tl_json_get_int(body, "holder", 0), err) < 0)
        return -1;
    return tl_server_start(&bridge->server, joined, bridge->machine, err);
}

static int take_message(struct tl_bridge *bridge, struct tl_message *message, struct tl_error *err)
{
    const char *op = tl_json_get_text(message->body, "op", "");
    if (json_object_get(message->body, "input"))
        return tl_export_take_message(bridge, message, err);
    if (json_object_get(message->body, "output"))
        return tl_remotes_take_message(bridge, op, message, err);
    if (strcmp(op, "offer") == 0) {
        tl_leases_take_offer(bridge, message->body);
    } else if (strcmp(op, "ended") == 0) {
        tl_export_take_end(bridge, message->body);
    } else if (strcmp(op, "catalog") == 0) {
        json_decref(bridge->catalog);
        bridge->catalog = json_incref(json_object_get(message->body, "outputs"));
    }
    return 0;
}

// Closes the control socket once the runtime has.
static int take_messages(struct tl_bridge *bridge, struct tl_error *err)
{
    for (;;) {
        TL_AUTO_MESSAGE struct tl_message message = {0};
        int state = tl_channel_receive(&bridge->control, &message, NULL);
        if (state < 0)
            tl_channel_close(&bridge->control);
        if (state <= 0)
            return 0;
        if ((bridge->page ? take_message(bridge, &message, err) : take_setup(bridge, &message, err)) < 0)
            return -1;
    }
}

static int take_server_events(struct tl_bridge *bridge, struct tl_error *err)
{
    eventfd_read(bridge->server.wake, &(eventfd_t){0});
    if (tl_server_take_state(&bridge->server, &bridge->server_state)) {
        // The next bridge finds out why, as the first attempt to connect tells more than a later one.
        if (bridge->server_state.is_closed)
            return tl_fail(err, "the server has closed the connection for good");
        if (bridge->server_state.is_up)
            tl_claim_connected(bridge, tl_now_ns());
    }
    for (struct tl_queued_note *note = tl_server_take_notes(&bridge->server); note; note = tl_queued_note_free(note))
        tl_bridge_on_note(bridge, natsMsg_GetSubject(note->message), natsMsg_GetData(note->message),
                          (size_t)natsMsg_GetDataLength(note->message), note->arrived_ns);
    return 0;
}

static bool has_unread_message(const struct tl_bridge *bridge)
{
    return tl_load(&bridge->page->messages_sent, acquire) != bridge->messages_seen;
}

// A packet of each output in turn, so that a large bag holds up no small one. False when none had any. Nothing goes
// while a message is unread, as it may take `public` away.
static bool send_round(struct tl_bridge *bridge)
{
    bool has_sent = false;
    TL_EACH(export, bridge->exports)
        has_sent |= has_unread_message(bridge) || tl_export_send(bridge, export);
    return has_sent;
}

// Returns whether there may be more to send. If not, it has begun to sleep.
static bool send_bags(struct tl_bridge *bridge)
{
    for (int64_t until_ns = tl_now_ns() + TURN_NS; send_round(bridge);)
        if (tl_now_ns() > until_ns || has_unread_message(bridge))
            return true;
    tl_sleep_begin(&bridge->page->sleeps);
    if (!send_round(bridge))
        return false;
    tl_sleep_end(&bridge->page->sleeps);
    return true;
}

static int turn(struct tl_bridge *bridge, struct tl_error *err)
{
    bool is_busy = send_bags(bridge);
    struct pollfd control = {bridge->control.fd, POLLIN | (bridge->control.backlog ? POLLOUT : 0), 0};
    struct pollfd fds[] = {control, {bridge->server.wake, POLLIN, 0}, {bridge->wake_fd, POLLIN, 0}};
    int64_t wait_ns = is_busy ? 0 : TL_MAX(0, TL_MIN(bridge->due_ns - tl_now_ns(), 60 * TL_SECOND));
    poll(fds, TL_LENGTH(fds), (int)((wait_ns + TL_MILLISECOND - 1) / TL_MILLISECOND));
    if (!is_busy)
        tl_sleep_end(&bridge->page->sleeps);

    if (fds[0].revents & POLLOUT)
        tl_channel_flush(&bridge->control, NULL);
    uint32_t sent = tl_load(&bridge->page->messages_sent, acquire);
    bool has_messages = fds[0].revents || (sent != bridge->messages_seen && bridge->control.fd >= 0);
    bridge->messages_seen = sent;
    if ((has_messages && take_messages(bridge, err) < 0) || (fds[1].revents && take_server_events(bridge, err) < 0))
        return -1;
    if (has_messages || fds[1].revents || tl_now_ns() >= bridge->due_ns)
        tl_bridge_tick(bridge, tl_now_ns());
    if (fds[2].revents) {
        // The bag first: even this system call would add to its latency.
        send_round(bridge);
        eventfd_read(bridge->wake_fd, &(eventfd_t){0});
    }
    return 0;
}

// Only the last bags of streams that have ended still leave. Returns whether there are any.
static bool keep_only_drains(struct tl_bridge *bridge)
{
    bool has_any = false;
    TL_EACH(export, bridge->exports) {
        if (tl_export_is_draining(export))
            has_any = true;
        else
            tl_export_stop(bridge, export);
    }
    return has_any && bridge->is_online;
}

static int serve(struct tl_bridge *bridge, struct tl_error *err)
{
    while (!bridge->page && bridge->control.fd >= 0) {
        poll(&(struct pollfd){bridge->control.fd, POLLIN, 0}, 1, -1);
        if (take_messages(bridge, err) < 0)
            return -1;
    }
    while (bridge->control.fd >= 0)
        if (turn(bridge, err) < 0)
            return -1;

    for (int64_t until_ns = tl_now_ns() + LINGER_NS; keep_only_drains(bridge) && tl_now_ns() < until_ns;) {
        tl_bridge_wake_by(bridge, until_ns);
        if (turn(bridge, err) < 0)
            return -1;
    }
    tl_remotes_leave(bridge);
    tl_leases_end(bridge);
    tl_server_flush(&bridge->server);
    return 0;
}

int tl_bridge_run(void)
{
    static struct tl_bridge bridge = {.control.fd = TL_CONTROL_FD, .wake_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct tl_error err;
    int state = serve(&bridge, &err);
    if (state < 0)
        fprintf(stderr, "%s\n", err.message);
    // Not exit(), whose handlers would take libnats and OpenSSL from under their threads.
    _exit(state < 0);
}
