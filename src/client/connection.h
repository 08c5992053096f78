// A blocking connection to the runtime. One thread at a time.
//
// A request may rightly take minutes, as a load does, so none has a deadline. Instead a runtime that stays silent is
// asked something trivial, and given up on if it does not answer that.
#pragma once

#include "client/operation.h"
#include "client/wait.h"
#include "wire/channel.h"

// Starts as tl_connection_for gives it.
struct tl_connection {
    struct tl_channel channel;
    int cancel_fd;                  // borrowed; see wait.h
    const struct tl_caller *caller; // words the advice in a refusal

    // Optional: gets the events that come while tl_connection_ask waits.
    void (*on_event)(void *user, const json_t *event);
    void *user;

    int64_t last_id;
    int64_t check_id;       // of the trivial request, until anything arrives
    int64_t quiet_since_ns; // since the last message either way
};

static inline struct tl_connection tl_connection_for(const struct tl_caller *caller)
{
    return (struct tl_connection){.channel.fd = -1, .cancel_fd = caller->cancel_fd, .caller = caller};
}

// Closes any earlier connection first. Returns 0, TL_NO_RUNTIME or -1.
int tl_connection_open(struct tl_connection *connection, struct tl_error *err);
void tl_connection_close(struct tl_connection *connection);

#define TL_AUTO_CONNECTION __attribute__((cleanup(tl_connection_close)))

// Takes `request`, an object with `op`; NULL is out of memory. Its ID is then `last_id`. Replies to IDs
// that the caller does not know are to be ignored.
int tl_connection_send(struct tl_connection *connection, json_t *request, struct tl_error *err);

struct tl_connection_wait {
    int64_t until_ns;
    int other_fd; // also return when this is readable; may be -1
    bool is_owed; // the runtime owes a message, so check that it is alive
};

// Returns 1 with a reply or an event, 0 when the wait is over without one, or a failure.
int tl_connection_next(struct tl_connection *connection, struct tl_connection_wait wait, struct tl_message *message,
                       struct tl_error *err);

// Sends `request`, which it takes, and waits for the reply, whose `body` is then the result. TL_REFUSED for an error.
int tl_connection_ask(struct tl_connection *connection, json_t *request, struct tl_message *reply,
                      struct tl_error *err);
