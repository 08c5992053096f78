#include "network/live_clock.h"

#include <libavutil/common.h>

// No packet is stamped further ahead of its arrival than this.
#define EARLIEST_NS (100 * TL_MILLISECOND)
// Congestion makes packets later than this for a while, and then they catch up. A slow clock's never do.
#define LATE_NS (300 * TL_MILLISECOND)
#define LATE_PATIENCE_NS (1500 * TL_MILLISECOND)
#define CATCHING_UP_NS (100 * TL_MILLISECOND)
// Beyond this, the camera's clock has jumped.
#define LATEST_NS (10 * TL_SECOND)
// The offset moves by at most one part in this many of the time that passes.
#define SLEW_EARLIER 50
#define SLEW_LATER 500
// Good clocks jump now and then, as when they are set. It takes jumps in three different seconds to make one wrong.
#define JUMP_DOUBT_NS (10 * TL_SECOND)
#define SLOW_DOUBT_NS (60 * TL_SECOND)
#define TOLERATED_DOUBT_NS (25 * TL_SECOND)
#define MAX_DOUBT_NS (120 * TL_SECOND)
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

static void doubt(struct tl_live_clock *clock, int64_t amount_ns, int64_t arrival_ns)
{
    if (amount_ns == JUMP_DOUBT_NS && arrival_ns - clock->doubted_ns < TL_SECOND)
        return;
    clock->doubt_ns = FFMIN(clock->doubt_ns + amount_ns, MAX_DOUBT_NS);
    clock->doubted_ns = arrival_ns;
}

static bool stays_late(struct tl_live_clock *clock, int64_t lag_ns, int64_t arrival_ns)
{
    if (lag_ns <= LATE_NS) {
        clock->late_since_ns = 0;
    } else if (!clock->late_since_ns || lag_ns < clock->least_lag_ns - CATCHING_UP_NS) {
        clock->late_since_ns = arrival_ns;
        clock->least_lag_ns = lag_ns;
    }
    return clock->late_since_ns && arrival_ns - clock->late_since_ns >= LATE_PATIENCE_NS;
}

// Whether the stamps have skipped ahead with no pause in the arrivals.
static bool has_skipped(const struct tl_live_clock *clock, int64_t step_ns, int64_t lag_ns)
{
    int64_t usual_ns = clock->steps_ns[0], excess_ns = step_ns - usual_ns;
    return usual_ns > 0 && excess_ns > usual_ns * 3 / 4 && lag_ns < -excess_ns / 2;
}

// Moves the offset for the next packet. False when the step to that packet is a jump, and says nothing of losses.
static bool steer(struct tl_live_clock *clock, int64_t step_ns, int64_t lag_ns, int64_t arrival_ns)
{
    bool is_slow = stays_late(clock, lag_ns, arrival_ns);
    bool is_break = clock->is_being_set || step_ns <= 0 || lag_ns > LATEST_NS || has_skipped(clock, step_ns, lag_ns);
    if (!is_slow && !is_break && lag_ns >= -EARLIEST_NS) {
        clock->offset_ns += av_clip64(lag_ns, -step_ns / SLEW_EARLIER, step_ns / SLEW_LATER);
        return true;
    }
    if (is_slow || (is_break && !clock->steps_ns[0]))
        clock->offset_ns += lag_ns;
    else if (is_break) // the packet follows the last as usual, if that is near its arrival
        clock->offset_ns += av_clip64(clock->steps_ns[0] - step_ns, lag_ns - TL_SECOND, lag_ns + EARLIEST_NS);
    else // a clock that creeps ahead is only held, since a step back would squeeze the packets that follow
        clock->offset_ns += lag_ns + EARLIEST_NS;
    clock->late_since_ns = 0;
    if (!clock->is_being_set)
        doubt(clock, is_slow ? SLOW_DOUBT_NS : JUMP_DOUBT_NS, arrival_ns);
    bool has_jumped = !is_slow || is_break;
    if (has_jumped)
        clock->jumped_ns = arrival_ns;
    return !has_jumped;
}

static void note_step(struct tl_live_clock *clock, int64_t step_ns, int64_t interval_ns)
{
    double weight = clock->mean_interval_ns > 0 ? 1.0 / 16 : 1;
    clock->mean_step_ns += weight * ((double)step_ns - clock->mean_step_ns);
    clock->mean_interval_ns += weight * ((double)interval_ns - clock->mean_interval_ns);
    clock->doubt_ns = FFMAX(clock->doubt_ns - interval_ns, 0);
}

static int64_t smooth_arrival(const struct tl_live_clock *clock, int64_t arrival_ns)
{
    int64_t expected_ns = clock->last_ns + (int64_t)clock->mean_interval_ns;
    return av_clip64(expected_ns + (arrival_ns - expected_ns) / 4, arrival_ns - LATE_NS, arrival_ns + EARLIEST_NS);
}

int64_t tl_live_clock_place(struct tl_live_clock *clock, int64_t camera_ns, int64_t arrival_ns)
{
    int64_t step_ns = 0;
    if (clock->has_placed) {
        step_ns = camera_ns - clock->last_camera_ns;
        note_step(clock, step_ns, arrival_ns - clock->last_arrival_ns);
        if (!steer(clock, step_ns, arrival_ns - camera_ns - clock->offset_ns, arrival_ns))
            step_ns = 0;
    } else if (!clock->is_anchored || arrival_ns - camera_ns < clock->offset_ns) {
        clock->offset_ns = arrival_ns - camera_ns;
    }

    bool was_wrong = clock->is_wrong;
    clock->is_wrong = clock->doubt_ns > (was_wrong ? 0 : TOLERATED_DOUBT_NS);
    if (was_wrong && !clock->is_wrong)
        clock->offset_ns = smooth_arrival(clock, arrival_ns) - camera_ns;
    int64_t time_ns = clock->is_wrong ? smooth_arrival(clock, arrival_ns) : camera_ns + clock->offset_ns;

    clock->is_anchored = clock->has_placed = true;
    clock->steps_ns[2] = clock->steps_ns[1];
    clock->steps_ns[1] = clock->steps_ns[0];
    clock->steps_ns[0] = step_ns;
    clock->last_camera_ns = camera_ns;
    clock->last_arrival_ns = arrival_ns;
    clock->last_ns = FFMAX(time_ns, clock->last_ns + MIN_STEP_NS);
    return clock->last_ns;
}

int64_t tl_live_clock_scale(const struct tl_live_clock *clock, int64_t span_ns)
{
    double factor = clock->is_wrong && clock->mean_step_ns >= 1 ? clock->mean_interval_ns / clock->mean_step_ns : 1;
    return (int64_t)av_clipd((double)span_ns * factor, -(double)LATEST_NS, (double)LATEST_NS);
}

int64_t tl_live_clock_guess(struct tl_live_clock *clock, int64_t arrival_ns)
{
    // Its arrival time would put it after the stamped packets that follow. RTSP's first packet has no stamp.
    int64_t guess_ns = arrival_ns;
    if (clock->has_placed)
        guess_ns = FFMAX(clock->last_ns + tl_live_clock_scale(clock, clock->steps_ns[0]) / 2, arrival_ns - LATEST_NS);
    else if (clock->is_anchored)
        guess_ns = clock->last_camera_ns + clock->offset_ns - USUAL_STEP_NS;
    clock->steps_ns[0] = clock->steps_ns[1] = 0;
    clock->last_ns = FFMAX(guess_ns, clock->last_ns + MIN_STEP_NS);
    return clock->last_ns;
}

uint64_t tl_live_clock_missing(const struct tl_live_clock *clock)
{
    int64_t after = clock->steps_ns[0], gap = clock->steps_ns[1], before = clock->steps_ns[2];
    bool is_erratic = clock->is_wrong && clock->last_arrival_ns - clock->jumped_ns < JUMP_DOUBT_NS;
    if (is_erratic || before < TL_MILLISECOND || FFABS(after - before) > before / 10)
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
