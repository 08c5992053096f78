// The congestion window (cwnd): how many bytes of an output may be unacknowledged.
//
// Left to TCP, a slow link fills the buffers of the kernel and the server, and all that shares the connection waits
// behind seconds of video. So some packets ask for an acknowledgement, and the window holds about 50 ms of what the
// path carries. It follows the quickest reader, so that a slow one holds back no other.
#pragma once

#include "bridge/packet.h"

struct tl_cwnd {
    uint64_t size;
    uint64_t sent, asked, acked; // positions, in bytes
    uint64_t pacer;              // the reader that last acknowledged first
    int64_t target_ns;           // how long an ack may take
    int64_t asked_everyone_ns;
    int64_t last_activity_ns; // of the last request or ack
    struct {
        uint64_t position, in_flight; // `in_flight` is how much was unacknowledged then; 0 when none is being timed
        int64_t sent_ns;
    } timed;
};

void tl_cwnd_init(struct tl_cwnd *window);

static inline bool tl_cwnd_is_full(const struct tl_cwnd *window)
{
    return window->sent - window->acked >= window->size;
}

// The most that one packet should carry.
size_t tl_cwnd_part_size(const struct tl_cwnd *window);

// Counts a packet that is about to go, and sets its `position` and `asks`.
void tl_cwnd_send(struct tl_cwnd *window, struct tl_packet *packet, int64_t now_ns);

// While it is full: when to send a mark, in case the request or its ack was lost.
int64_t tl_cwnd_probe_ns(const struct tl_cwnd *window);

// `round_trip_ns` is that reader's, on an idle network.
void tl_cwnd_ack(struct tl_cwnd *window, uint64_t reader, uint64_t position, int64_t round_trip_ns, int64_t now_ns);
