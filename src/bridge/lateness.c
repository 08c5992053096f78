#include "bridge/lateness.h"

#include <tatolab/clock.h>

#define LATE_NS TL_SECOND
#define LATE_FOR_NS (2 * TL_SECOND)

void tl_lateness_add(struct tl_lateness *lateness, struct tl_offset *offset, const struct tl_clock_probe *probe)
{
    if (lateness->drained_ns && probe->asked_ns >= lateness->drained_ns)
        offset->shortest_round_trip_ns = offset->round_trip_ns;
    if (offset->round_trip_ns - offset->shortest_round_trip_ns < LATE_NS)
        *lateness = (struct tl_lateness){0};
    else if (!lateness->since_ns)
        lateness->since_ns = probe->answered_ns;
    else if (!lateness->shed_ns && probe->answered_ns - lateness->since_ns > LATE_FOR_NS)
        lateness->shed_ns = probe->answered_ns;
    else if (lateness->shed_ns && !lateness->drained_ns && probe->asked_ns > lateness->shed_ns)
        lateness->drained_ns = probe->answered_ns;
}
