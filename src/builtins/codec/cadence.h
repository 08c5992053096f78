// Tracks an encoder's input timestamps: when a sync point (key frame) is due, and the real frame rate.
#pragma once

#include <tatolab/tatolab.h>

// Starts zeroed, but for `interval_ns`.
struct tl_cadence {
    int64_t interval_ns; // between sync points
    int64_t latest_ns, sync_ns;
    int64_t window_ns, window_frames;
};

struct tl_timing {
    bool sync_is_due;
    double fps; // over the last second or two; 0 between measurements
};

// Takes the next frame's timestamp. The caller sets `sync_ns` when it makes a sync point.
struct tl_timing tl_cadence_step(struct tl_cadence *cadence, int64_t timestamp_ns);
