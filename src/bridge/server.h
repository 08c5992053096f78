// The bridge's connection to the NATS server. Calls are for the main thread, unless they say otherwise.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <jansson.h>
#include <nats/nats.h>
#include <tatolab/error.h>

// A note that waits for the main thread.
struct tl_queued_note {
    struct tl_queued_note *next;
    natsMsg *message;
    int64_t arrived_ns;
};

struct tl_server_state {
    bool is_up;
    bool is_closed;         // for good: libnats has given up
    struct tl_error reason; // unless it is up
};

// Zeroed, it is one that is down. Once started it is never freed, as libnats's threads use it.
struct tl_server {
    json_t *joined;
    const char *machine;
    int wake; // an eventfd: there are notes, or the state has changed
    _Atomic size_t max_payload;
    natsConnection *_Atomic connection;
    _Atomic bool is_up;
    _Atomic bool has_news;
    int64_t logged_ns;

    pthread_mutex_t lock; // for the rest
    struct tl_server_state state;
    struct tl_queued_note *first, *last;
    size_t waiting; // bytes
};

// Connects in the background, for as long as it takes, and again whenever the connection is lost.
int tl_server_start(struct tl_server *server, const json_t *joined, const char *machine, struct tl_error *err);

// False when nothing has changed since the last call.
bool tl_server_take_state(struct tl_server *server, struct tl_server_state *state);
// Oldest first.
struct tl_queued_note *tl_server_take_notes(struct tl_server *server);
// Returns the next.
struct tl_queued_note *tl_queued_note_free(struct tl_queued_note *note);

// Any thread. While the server is down these send nothing and keep nothing.
void tl_server_publish(struct tl_server *server, const char *subject, const void *data, size_t size);
// Takes `note`, and gives it the version.
void tl_server_send(struct tl_server *server, const char *subject, json_t *note);

// All handlers are called by one thread. NULL while the server is down.
natsSubscription *tl_server_subscribe(struct tl_server *server, const char *subject, natsMsgHandler handler,
                                      void *argument);

// Waits a moment for what was sent to arrive.
void tl_server_flush(struct tl_server *server);
