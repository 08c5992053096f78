#include "network/live_clock.h"

#include <libavutil/common.h>

// Beyond these, the camera's clock has jumped. Congestion makes packets late, but never early.
#define EARLIEST_NS TL_SECOND
#define LATEST_NS (10 * TL_SECOND)
#define MAX_STEP_BACK_NS (TL_SECOND / 2)
// The offset moves by at most one part in this many of the time that passes.
#define SLEW_EARLIER 20
#define SLEW_LATER 500
// Recordings need stamps that differ in their own, coarser, units.
#define MIN_STEP_NS (100 * TL_MICROSECOND)
#define USUAL_STEP_NS (TL_SECOND / 30)

void tl_live_clock_preview(struct tl_live_clock *clock, int64_t camera_ns, int64_t arrival_ns)
{
    if (!clock->is_anchored)
        clock->last_camera_ns = camera_ns;
    if (!clock->is_anchored || arrival_ns - camera_ns < clock->offset_ns)
        clock->offset_ns = arrival_ns - camera_ns;
    clock->is_anchored = true;
}

int64_t tl_live_clock_place(struct tl_live_clock *clock, int64_t camera_ns, int64_t arrival_ns)
{
    int64_t step_ns = clock->has_placed ? camera_ns - clock->last_camera_ns : 0;
    int64_t lag_ns = arrival_ns - camera_ns - clock->offset_ns;
    bool has_break = step_ns < -MAX_STEP_BACK_NS || lag_ns < -EARLIEST_NS || (clock->has_placed && lag_ns > LATEST_NS);
    if (!clock->is_anchored || has_break) {
        clock->offset_ns = arrival_ns - camera_ns;
        step_ns = 0;
    } else if (step_ns > 0) {
        clock->offset_ns += av_clip64(lag_ns, -step_ns / SLEW_EARLIER, step_ns / SLEW_LATER);
    }

    clock->is_anchored = clock->has_placed = true;
    clock->steps_ns[2] = clock->steps_ns[1];
    clock->steps_ns[1] = clock->steps_ns[0];
    clock->steps_ns[0] = step_ns;
    clock->last_camera_ns = camera_ns;
    clock->last_ns = FFMAX(camera_ns + clock->offset_ns, clock->last_ns + MIN_STEP_NS);
    return clock->last_ns;
}

int64_t tl_live_clock_guess(struct tl_live_clock *clock, int64_t arrival_ns)
{
    // Its arrival time would put it after the stamped packets that follow. RTSP's first packet has no stamp.
    int64_t guess_ns = arrival_ns;
    if (clock->has_placed)
        guess_ns = FFMAX(clock->last_ns + clock->steps_ns[0] / 2, arrival_ns - LATEST_NS);
    else if (clock->is_anchored)
        guess_ns = clock->last_camera_ns + clock->offset_ns - USUAL_STEP_NS;
    clock->steps_ns[0] = clock->steps_ns[1] = 0;
    clock->last_ns = FFMAX(guess_ns, clock->last_ns + MIN_STEP_NS);
    return clock->last_ns;
}

uint64_t tl_live_clock_missing(const struct tl_live_clock *clock)
{
    int64_t after = clock->steps_ns[0], gap = clock->steps_ns[1], before = clock->steps_ns[2];
    if (before < TL_MILLISECOND || FFABS(after - before) > before / 10)
        return 0;
    int64_t usual = (before + after) / 2;
    return gap < usual * 7 / 4 ? 0 : (uint64_t)((gap + usual / 2) / usual - 1);
}

uint64_t tl_audio_gaps_note(struct tl_audio_gaps *gaps, int64_t camera_ns, int64_t length_ns)
{
    int64_t gap = camera_ns - gaps->end_ns, usual = gaps->length_ns;
    bool is_seamless = FFABS(gap) < usual / 8;
    bool is_gap = gaps->was_seamless && usual >= TL_MILLISECOND && gap > usual * 3 / 4 && gap < LATEST_NS;
    uint64_t missing = is_seamless ? gaps->suspected : 0;
    *gaps = (struct tl_audio_gaps){camera_ns + length_ns, length_ns, is_seamless,
                                   is_gap ? (uint64_t)((gap + usual / 2) / usual) : 0};
    return missing;
}
