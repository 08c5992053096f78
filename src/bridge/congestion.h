// How much of an output may be on its way.
//
// Left to TCP, a slow link fills the buffers of the kernel and the server, and all that shares the connection waits
// behind seconds of video. So some packets ask a reader to answer, and the source keeps unanswered only what the way
// to that reader carries in about 50 ms. It follows the quickest reader, so that a slow one holds back no other.
#pragma once

#include "bridge/packet.h"

struct tl_window {
    uint64_t size;
    uint64_t sent, asked, answered; // positions, in bytes
    uint64_t pacer;                 // the reader that last answered first
    int64_t target_ns;              // how long an answer may take
    int64_t asked_everyone_ns;
    int64_t stirred_ns; // the last question or answer
    struct {
        uint64_t position, behind; // `behind` is how much was unanswered then; 0 when none is being timed
        int64_t sent_ns;
    } timed;
};

void tl_window_init(struct tl_window *window);

static inline bool tl_window_is_full(const struct tl_window *window)
{
    return window->sent - window->answered >= window->size;
}

// The most that one packet should carry.
size_t tl_window_part_size(const struct tl_window *window);

// Counts a packet that is about to go, and sets its `position` and `asks`.
void tl_window_send(struct tl_window *window, struct tl_packet *packet, int64_t now_ns);

// While it is full: when to send a mark, in case the question or its answer was lost.
int64_t tl_window_nudge_ns(const struct tl_window *window);

// `round_trip_ns` is that reader's, on an idle network.
void tl_window_answer(struct tl_window *window, uint64_t reader, uint64_t position, int64_t round_trip_ns,
                      int64_t now_ns);
