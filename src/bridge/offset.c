#include "bridge/offset.h"

#include <stdlib.h>

#include <tatolab/clock.h>

#include "base/util.h"

// 500 parts in a million: several times what clocks drift.
#define SLIDE_RATIO 2000
// More than this is no drift: one of the machines has slept, or started again.
#define JUMP_NS (100 * TL_MILLISECOND)
// So that bags which were stamped during one slide have passed before the next begins.
#define REST_NS (2 * TL_SECOND)
// 36 years of uptime. Sums of a few such times cannot overflow.
#define LATEST_NS (INT64_C(1) << 60)

static bool is_span(int64_t from_ns, int64_t to_ns)
{
    return from_ns >= 0 && from_ns <= to_ns && to_ns < LATEST_NS;
}

// How far `offset_ns` lies outside what the sample allows.
static int64_t error_of(int64_t offset_ns, struct tl_offset_sample sample)
{
    return llabs(offset_ns - sample.offset_ns) - sample.round_trip_ns / 2;
}

// Of those that agree with the latest: the clocks have drifted since the others.
static struct tl_offset_sample quickest(const struct tl_offset *offset, struct tl_offset_sample latest)
{
    struct tl_offset_sample best = latest;
    for (size_t i = 0; i < TL_MIN(offset->count, (size_t)TL_OFFSET_SAMPLES); i++) {
        struct tl_offset_sample each = offset->samples[i];
        if (each.round_trip_ns < best.round_trip_ns && error_of(each.offset_ns, latest) <= each.round_trip_ns / 2)
            best = each;
    }
    return best;
}

bool tl_offset_add(struct tl_offset *offset, const struct tl_clock_probe *probe, bool may_jump)
{
    if (!is_span(probe->asked_ns, probe->answered_ns) || !is_span(probe->heard_ns, probe->replied_ns))
        return false;
    int64_t there = probe->asked_ns - probe->heard_ns, back = probe->answered_ns - probe->replied_ns;
    if (back < there)
        return false;
    struct tl_offset_sample sample = {(there + back) / 2, back - there};
    if (error_of(offset->to_ns, sample) > JUMP_NS)
        offset->count = 0;
    bool is_first = !offset->count;
    offset->round_trip_ns = sample.round_trip_ns;
    if (is_first || sample.round_trip_ns < offset->shortest_round_trip_ns)
        offset->shortest_round_trip_ns = sample.round_trip_ns;
    offset->samples[offset->count++ % TL_OFFSET_SAMPLES] = sample;

    struct tl_offset_sample best = quickest(offset, sample);
    if (is_first || may_jump) {
        offset->from_ns = offset->to_ns = best.offset_ns;
    } else if (error_of(offset->to_ns, best) > 0 &&
               tl_offset_at(offset, probe->replied_ns - REST_NS) == offset->to_ns) {
        offset->from_ns = offset->to_ns;
        offset->to_ns = best.offset_ns;
        offset->began_ns = probe->replied_ns;
    }
    return true;
}

int64_t tl_offset_at(const struct tl_offset *offset, int64_t their_ns)
{
    int64_t reach = their_ns > offset->began_ns ? (their_ns - offset->began_ns) / SLIDE_RATIO : 0;
    return offset->from_ns + TL_MAX(-reach, TL_MIN(reach, offset->to_ns - offset->from_ns));
}

int64_t tl_offset_for_bag(const struct tl_offset *offset, struct tl_last_time *last, int64_t their_ns)
{
    int64_t offset_ns = tl_offset_at(offset, their_ns);
    if (llabs(their_ns / 2) >= LATEST_NS)
        return offset_ns;
    if (last->is_set && their_ns == last->their_ns)
        offset_ns = last->our_ns - their_ns;
    else if (last->is_set && their_ns > last->their_ns)
        offset_ns = TL_MAX(offset_ns, last->our_ns + 1 - their_ns);
    *last = (struct tl_last_time){true, their_ns, their_ns + offset_ns};
    return offset_ns;
}
