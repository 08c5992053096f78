// src/wire has the formats that cross a process boundary: bags (bag, pack, unpack), control messages (channel, socket),
// JSON, logs (log_record, log_files) and state files (kept, joined).
//
// A control connection: JSON messages, with descriptors, over a Unix stream socket. No call here blocks.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>
#include <tatolab/error.h>

#include "base/buffer.h"
#include "base/util.h"

// Changes whenever a message or the layout of shared memory does.
#define TL_PROTOCOL 6
// Interrupts a call that delays its node's stop. This signal is ignored by default.
#define TL_INTERRUPT_SIGNAL SIGURG

#define TL_MESSAGE_MAX_SIZE (16 * TL_MIB)
#define TL_MESSAGE_MAX_FDS 4

// Where a child of the runtime finds its connections.
enum {
    TL_CONTROL_FD = 3,
    TL_LOG_FD
};

// Starts zeroed. Take a descriptor with tl_take_fd to keep it.
struct tl_message {
    json_t *body; // an object
    int fds[TL_MESSAGE_MAX_FDS];
    size_t fd_count;
};

void tl_message_free(struct tl_message *message);

#define TL_AUTO_MESSAGE __attribute__((cleanup(tl_message_free)))

// One thread at a time. Set `fd`, which it then owns, and zero the rest.
struct tl_channel {
    int fd;
    struct tl_buffer incoming; // the message that is arriving
    struct tl_message arrived; // and its descriptors
    struct tl_outgoing *first, *last;
    size_t backlog; // bytes that wait to be sent
};

void tl_channel_close(struct tl_channel *channel);

// Sends what the socket takes and queues the rest. Borrows `body` and `fds`; a NULL `body` is out of memory.
int tl_channel_send(struct tl_channel *channel, const json_t *body, const int *fds, size_t fd_count,
                    struct tl_error *err);
// Sends more of the backlog.
int tl_channel_flush(struct tl_channel *channel, struct tl_error *err);

// Returns 1 with a message, 0 when none is whole yet, or -1 when the peer has gone or sent rubbish. It never reads
// past a message, so the socket polls as readable while another waits.
int tl_channel_receive(struct tl_channel *channel, struct tl_message *message, struct tl_error *err);
