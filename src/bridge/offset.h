// What to add to another machine's time to get ours.
//
// A probe's answer gives the offset to within half its round trip, so the quickest of the recent ones is believed. The
// offset in use stays put while it is within that margin, which keeps the spacing of timestamps exact, and otherwise
// slides there. It depends on the source's time, not on when a bag arrives, so outputs that were stamped alike stay so.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TL_OFFSET_SAMPLES 16

// A question left at `asked_ns` and its answer came at `answered_ns`, by our clock. The other two are by theirs.
struct tl_clock_probe {
    int64_t asked_ns, heard_ns, replied_ns, answered_ns;
};

// Starts zeroed.
struct tl_offset {
    struct tl_offset_sample {
        int64_t offset_ns, round_trip_ns;
    } samples[TL_OFFSET_SAMPLES];
    size_t count;
    int64_t round_trip_ns;          // of the latest probe
    int64_t shortest_round_trip_ns; // ever
    int64_t from_ns, to_ns;         // the slide
    int64_t began_ns;               // by their clock
};

// False for times that cannot be. With `may_jump`, as while no bags flow, the offset does not slide but is set.
bool tl_offset_add(struct tl_offset *offset, const struct tl_clock_probe *probe, bool may_jump);

int64_t tl_offset_at(const struct tl_offset *offset, int64_t their_ns);

// One output's last timestamp, on both clocks. Starts zeroed.
struct tl_last_time {
    bool is_set;
    int64_t their_ns, our_ns;
};

// The offset for an output's next bag. Unless its own time goes back, ours does not.
int64_t tl_offset_for_bag(const struct tl_offset *offset, struct tl_last_time *last, int64_t their_ns);
