#include "runtime/control/peer.h"

#include <sys/socket.h>

#define MESSAGES_PER_TURN 16
// A command that asks and never reads is not listened to beyond this, which bounds what it costs.
#define BACKLOG_THAT_PAUSES (8 * TL_MIB)

static bool is_listened_to(const struct tl_peer *peer)
{
    return peer->has_send_failed || peer->messages_sent || peer->channel.backlog < BACKLOG_THAT_PAUSES;
}

static void after_sending(struct tl_peer *peer, int result)
{
    if (result < 0) {
        peer->has_send_failed = true;
        shutdown(peer->channel.fd, SHUT_WR);
    }
    if (peer->messages_sent)
        atomic_fetch_add(peer->messages_sent, 1);
    tl_watch_set(peer->watch, is_listened_to(peer), !peer->has_send_failed && peer->channel.backlog);
}

void tl_peer_send(struct tl_peer *peer, json_t *body, const int *fds, size_t fd_count)
{
    json_auto_t *taken = body;
    if (!tl_peer_is_open(peer) || peer->has_send_failed)
        return;
    struct tl_error err;
    int result = tl_channel_send(&peer->channel, taken, fds, fd_count, &err);
    if (result < 0 && json_object_get(taken, "result")) {
        json_auto_t *refusal = json_pack("{sOss}", "id", json_object_get(taken, "id"), "error", err.message);
        result = tl_channel_send(&peer->channel, refusal, NULL, 0, NULL);
    }
    after_sending(peer, result);
}

void tl_peer_receive(struct tl_peer *peer)
{
    for (int i = 0; i < MESSAGES_PER_TURN && tl_peer_is_open(peer) && is_listened_to(peer); i++) {
        TL_AUTO_MESSAGE struct tl_message message = {0};
        int state = tl_channel_receive(&peer->channel, &message, NULL);
        if (state < 0)
            tl_peer_close(peer);
        if (state <= 0)
            return;
        peer->message = &message;
        peer->on_message(peer->owner, message.body);
        peer->message = NULL;
        tl_runtime_mark_dirty(peer->runtime);
    }
}

static void on_ready(void *owner)
{
    struct tl_peer *peer = owner;
    if (peer->channel.backlog && !peer->has_send_failed)
        after_sending(peer, tl_channel_flush(&peer->channel, NULL));
    tl_peer_receive(peer);
}

int tl_peer_open(struct tl_peer *peer, struct tl_runtime *runtime, int fd, struct tl_error *err)
{
    peer->runtime = runtime;
    peer->channel = (struct tl_channel){.fd = fd};
    peer->watch = tl_watch_start(&runtime->loop, fd, on_ready, peer);
    if (peer->watch)
        return 0;
    tl_channel_close(&peer->channel);
    return tl_fail(err, "cannot watch a control socket");
}

void tl_peer_close(struct tl_peer *peer)
{
    if (!tl_peer_is_open(peer))
        return;
    tl_watch_stop(&peer->watch);
    tl_channel_close(&peer->channel);
    tl_runtime_mark_dirty(peer->runtime);
}
