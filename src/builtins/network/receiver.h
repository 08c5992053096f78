// A thread that only reads a camera's connection, so that arrival times are true whatever holds up their reader. It
// runs from the moment of connecting, since a stream's other nodes may take long to set up.
#pragma once

#include "network/network_stream.h"

struct tl_receiver;

struct tl_received {
    AVPacket *packet;
    int64_t time_ns;   // when it began to arrive
    bool follows_loss; // RTP packets of some track went missing just before
};

// Borrows `stream`, which only the thread may read from now on. NULL on failure.
struct tl_receiver *tl_receiver_start(struct tl_network_stream *stream, struct tl_error *err);
// Ends the thread. Accepts NULL.
void tl_receiver_free(struct tl_receiver *self);

// Looks at a packet that is waiting, which stays the receiver's. False past the last.
bool tl_receiver_peek(struct tl_receiver *self, size_t index, struct tl_received *arrival);

// Waits for the next packet, which the caller frees. Fails once the connection has, and all before that is taken.
int tl_receiver_next(struct tl_receiver *self, struct tl_received *arrival, struct tl_error *err);
