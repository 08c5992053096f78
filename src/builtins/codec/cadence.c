#include "codec/cadence.h"

#include <math.h>

#define MAX_JITTER_NS (10.0 * TL_MILLISECOND)
#define MIN_WINDOW_NS (0.9 * TL_SECOND)
#define MAX_WINDOW_NS (2.0 * TL_SECOND)

// Timestamps are the user's, and an integer difference could overflow.
static double since(int64_t start_ns, int64_t now_ns)
{
    return (double)now_ns - (double)start_ns;
}

struct tl_timing tl_cadence_step(struct tl_cadence *cadence, int64_t timestamp_ns)
{
    double gap = since(cadence->latest_ns, timestamp_ns), group = since(cadence->sync_ns, timestamp_ns);
    double window = since(cadence->window_ns, timestamp_ns);
    cadence->latest_ns = timestamp_ns;

    // A frame that is a little early still counts, or jitter would make every other group a frame longer.
    double jitter = fmin(fmax(gap / 2, 0), MAX_JITTER_NS);
    struct tl_timing timing = {.sync_is_due = group < 0 || group + jitter >= (double)cadence->interval_ns};

    // A new rate costs a sync point, so it is measured when one is due anyway, if that is soon enough.
    bool measured = cadence->window_frames && window >= (timing.sync_is_due ? MIN_WINDOW_NS : MAX_WINDOW_NS);
    if (measured)
        timing.fps = (double)cadence->window_frames * TL_SECOND / window;
    if (measured || !cadence->window_frames || gap < 0) {
        cadence->window_ns = timestamp_ns;
        cadence->window_frames = 0;
    }
    cadence->window_frames++;
    return timing;
}
