#include "client/connection.h"

#include <errno.h>
#include <sys/socket.h>

#include "client/advice.h"
#include "wire/json.h"

#define CHECK_AFTER_NS (2 * TL_SECOND)
#define CHECK_PATIENCE_NS (8 * TL_SECOND)

int tl_connection_open(struct tl_connection *connection, struct tl_error *err)
{
    tl_connection_close(connection);
    int fd = tl_socket_connect(err);
    if (fd == TL_NO_RUNTIME && err)
        tl_fail(err, "%s: start a stream with %s or %s", err->message, TL_NEXT_STEP(connection->caller, "run", {0}),
                TL_NEXT_STEP(connection->caller, "dev", {0}));
    if (fd < 0)
        return fd;
    connection->channel = (struct tl_channel){.fd = fd};
    connection->check_id = 0;
    return 0;
}

void tl_connection_close(struct tl_connection *connection)
{
    tl_channel_close(&connection->channel);
}

// A peer that has gone is reported by the next receive, after whatever it sent last.
static int ignore_hangup(int result)
{
    return result < 0 && (errno == EPIPE || errno == ECONNRESET) ? 0 : result;
}

static int send_as(struct tl_connection *connection, int64_t id, json_t *request, struct tl_error *err)
{
    json_auto_t *body = request;
    if (json_object_set_new(body, "protocol", json_integer(TL_PROTOCOL)) < 0 ||
        json_object_set_new(body, "id", json_integer(id)) < 0)
        return tl_fail(err, "out of memory for a request");
    connection->quiet_since_ns = tl_now_ns();
    errno = 0;
    return ignore_hangup(tl_channel_send(&connection->channel, body, NULL, 0, err));
}

int tl_connection_send(struct tl_connection *connection, json_t *request, struct tl_error *err)
{
    return send_as(connection, ++connection->last_id, request, err);
}

static int check_life(struct tl_connection *connection, struct tl_error *err)
{
    if (!connection->check_id) {
        connection->check_id = ++connection->last_id;
        return send_as(connection, connection->check_id, json_pack("{ss}", "op", "streams"), err);
    }
    struct ucred peer = {0};
    getsockopt(connection->channel.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return tl_fail(err, "the runtime (pid %d) does not answer. If it is suspended, `kill -CONT %d`; else end it",
                   peer.pid, peer.pid);
}

static int receive(struct tl_connection *connection, struct tl_message *message, struct tl_error *err)
{
    int state = tl_channel_receive(&connection->channel, message, err);
    if (state < 0) {
        tl_fail(err, "lost the runtime: %s", err->message);
        return TL_RUNTIME_LOST;
    }
    if (state > 0) {
        connection->check_id = 0;
        connection->quiet_since_ns = tl_now_ns();
    }
    return state;
}

int tl_connection_next(struct tl_connection *connection, struct tl_connection_wait wait, struct tl_message *message,
                       struct tl_error *err)
{
    for (;;) {
        int64_t patience = connection->check_id ? CHECK_PATIENCE_NS : CHECK_AFTER_NS;
        int64_t check_ns = wait.is_owed ? connection->quiet_since_ns + patience : TL_FOREVER;
        struct pollfd fds[] = {
            {.fd = connection->channel.fd, .events = connection->channel.backlog ? POLLIN | POLLOUT : POLLIN},
            {.fd = wait.other_fd, .events = POLLIN}};
        int state = tl_wait(connection->cancel_fd, fds, TL_LENGTH(fds), TL_MIN(wait.until_ns, check_ns), err);
        if (state < 0)
            return state;
        if ((fds[0].revents & POLLOUT) && ignore_hangup(tl_channel_flush(&connection->channel, err)) < 0)
            return -1;
        if ((fds[0].revents & ~POLLOUT) && (state = receive(connection, message, err)) != 0)
            return state;
        if (fds[1].revents || tl_now_ns() >= wait.until_ns)
            return 0;
        if (!fds[0].revents && check_life(connection, err) < 0)
            return -1;
    }
}

static int unwrap(const struct tl_connection *connection, struct tl_message *reply, struct tl_error *err)
{
    json_auto_t *body = reply->body;
    reply->body = json_incref(json_object_get(body, "result"));
    return reply->body ? 0 : tl_fail_refused(connection->caller, body, err);
}

int tl_connection_ask(struct tl_connection *connection, json_t *request, struct tl_message *reply, struct tl_error *err)
{
    if (tl_connection_send(connection, request, err) < 0)
        return -1;
    for (int64_t id = connection->last_id;; tl_message_free(reply)) {
        int state = tl_connection_next(connection, (struct tl_connection_wait){TL_FOREVER, -1, true}, reply, err);
        if (state < 0)
            return state;
        bool is_event = json_object_get(reply->body, "event");
        if (is_event && connection->on_event)
            connection->on_event(connection->user, reply->body);
        if (!is_event && tl_json_get_int(reply->body, "id", id) == id)
            return unwrap(connection, reply, err);
    }
}
