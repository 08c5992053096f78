// Turns a stream's timestamps, which may be missing, repeat, run backwards or jump, into times that start at 0 and
// rise.
#pragma once

#include <tatolab/tatolab.h>

// Starts zeroed, but for the first field.
struct tl_timeline {
    bool may_jump; // the format allows breaks in its clock, as MPEG-TS does

    bool anchored;     // `offset_ns` is known
    bool jumped;       // the clock has had a break
    int64_t offset_ns; // from a timestamp to its position
    int64_t last_ns;   // the latest position
    int64_t end_ns;    // where the latest frame ends
};

// The next frame's position. `timestamp_ns` may be TL_NO_TIME; `duration_ns` is positive, if only a guess.
int64_t tl_timeline_place(struct tl_timeline *timeline, int64_t timestamp_ns, int64_t duration_ns);
