#include "file/timeline.h"

// A screen recorder writes nothing while nothing changes, so a long pause is real unless the format's clock may jump.
#define MAX_PAUSE_NS (3600 * TL_SECOND)
#define MAX_PAUSE_IF_CLOCK_MAY_JUMP_NS (5 * TL_SECOND)
// A step back of up to this is a glitch, not a discontinuity.
#define MAX_SLIP_NS (TL_SECOND / 2)
// No real stamp comes near this, and below it the sums here cannot overflow.
#define MAX_STAMP_NS (INT64_MAX / 4)

static int64_t position_of(struct tl_timeline *timeline, int64_t timestamp_ns)
{
    if (timestamp_ns < -MAX_STAMP_NS || timestamp_ns > MAX_STAMP_NS)
        return timeline->end_ns;

    if (timeline->anchored) {
        int64_t position = timestamp_ns + timeline->offset_ns;
        int64_t longest_pause = timeline->may_jump ? MAX_PAUSE_IF_CLOCK_MAY_JUMP_NS : MAX_PAUSE_NS;
        if (position > timeline->last_ns && position <= timeline->end_ns + longest_pause)
            return position;
        if (position <= timeline->last_ns && position >= timeline->last_ns - MAX_SLIP_NS)
            return timeline->end_ns;
        timeline->jumped = true;
    }
    timeline->anchored = true;
    timeline->offset_ns = timeline->end_ns - timestamp_ns;
    return timeline->end_ns;
}

int64_t tl_timeline_place(struct tl_timeline *timeline, int64_t timestamp_ns, int64_t duration_ns)
{
    timeline->last_ns = position_of(timeline, timestamp_ns);
    timeline->end_ns = timeline->last_ns + (duration_ns < MAX_PAUSE_NS ? duration_ns : MAX_PAUSE_NS);
    return timeline->last_ns;
}
