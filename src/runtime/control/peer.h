// A control connection on the loop: to a command, a node or a loader.
#pragma once

#include <stdatomic.h>

#include "runtime/runtime.h"
#include "runtime/watch.h"
#include "wire/channel.h"

// Set `on_message` and `owner`, and zero the rest.
struct tl_peer {
    void (*on_message)(void *owner, const json_t *body);
    void *owner;
    _Atomic uint32_t *messages_sent; // optional: advanced after each send, for a node that is too busy to poll

    struct tl_runtime *runtime;
    struct tl_channel channel;
    struct tl_watch *watch;
    struct tl_message *message; // during `on_message`, which may take its descriptors
    bool has_send_failed;       // a send has failed, but what it sent is still read
};

// Takes `fd`, also when it fails.
int tl_peer_open(struct tl_peer *peer, struct tl_runtime *runtime, int fd, struct tl_error *err);
// Happens by itself, and marks the runtime dirty, when the other end has gone or sent rubbish. May be repeated.
void tl_peer_close(struct tl_peer *peer);

static inline bool tl_peer_is_open(const struct tl_peer *peer)
{
    return peer->watch != NULL;
}

// Takes `body` and borrows `fds`. A result that cannot be sent becomes an error. For any other message the other end
// sees the connection close, so that it never goes on without it.
void tl_peer_send(struct tl_peer *peer, json_t *body, const int *fds, size_t fd_count);

// Handles the messages that have arrived, up to a fair share of one turn.
void tl_peer_receive(struct tl_peer *peer);
