// Puts a network camera's timestamps on our clock.
//
// Arrival times alone would record the network's jitter, and the camera's stamps alone would drift. So the camera's
// spacing is kept, and the offset slews towards the earliest arrivals. That fails for a clock that is far too slow or
// fast, or erratic. Each sign of one adds to `doubt_ns`, which drains as time passes. Once there is too much, stamps
// are smoothed arrival times until it has all drained.
#pragma once

#include <tatolab/tatolab.h>

// One track's. Starts zeroed.
struct tl_live_clock {
    bool is_anchored;
    int64_t offset_ns; // from the camera's time to ours
    bool has_placed;
    int64_t last_camera_ns; // until one is placed, the first that was previewed
    int64_t last_ns, last_arrival_ns;
    int64_t steps_ns[3];                   // between the camera's latest stamps, the newest first
    double mean_step_ns, mean_interval_ns; // between stamps, and between arrivals
    int64_t late_since_ns, least_lag_ns;   // while packets are late and not catching up; else 0
    int64_t doubt_ns, doubted_ns;          // and when it last rose
    int64_t jumped_ns;
    bool is_wrong;
    bool is_being_set; // the caller sets this for a packet whose stamp may jump for a good reason
};

// Takes a packet early, to set the offset. A stream opens with a burst, which would otherwise be stamped in the future.
void tl_live_clock_preview(struct tl_live_clock *clock, int64_t camera_ns, int64_t arrival_ns);

// The next packet's time, which always rises.
int64_t tl_live_clock_place(struct tl_live_clock *clock, int64_t camera_ns, int64_t arrival_ns);

// The same for a packet that has no stamp.
int64_t tl_live_clock_guess(struct tl_live_clock *clock, int64_t arrival_ns);

// What a span of the camera's time lasts in ours.
int64_t tl_live_clock_scale(const struct tl_live_clock *clock, int64_t span_ns);

// How many packets are missing before the last but one. A gap counts only where the rate is the same on both sides of
// it, since cameras slow down in the dark. A clock that keeps jumping shows none.
uint64_t tl_live_clock_missing(const struct tl_live_clock *clock);

// Audio packets differ in length, so there a gap is measured from the end of the packet before. Starts zeroed.
struct tl_audio_gaps {
    int64_t end_ns, length_ns; // of the last packet; a length of 0 is unknown
    bool was_seamless;         // the last packet began where the one before ended
    uint64_t suspected;
};

// Takes the next packet, and says how many are missing before the last. A gap counts only between seamless packets,
// since some cameras stamp their audio with much jitter.
uint64_t tl_audio_gaps_note(struct tl_audio_gaps *gaps, int64_t camera_ns, int64_t length_ns);
