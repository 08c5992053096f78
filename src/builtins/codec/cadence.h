// Follows the timestamps that reach an encoder: when a sync point is due, and how fast frames really come.
#pragma once

#include <tatolab/tatolab.h>

// Starts zeroed, but for `interval_ns`.
struct tl_cadence {
    int64_t interval_ns; // between sync points
    int64_t latest_ns, sync_ns;
    int64_t window_ns, window_frames;
};

struct tl_beat {
    bool sync_is_due;
    double fps; // over the last second or two; 0 between measurements
};

// Takes the next frame's timestamp. The caller sets `sync_ns` when it makes a sync point.
struct tl_beat tl_cadence_step(struct tl_cadence *cadence, int64_t timestamp_ns);
