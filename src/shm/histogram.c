#include "shm/histogram.h"

#include "base/util.h"

#define PERIOD_BITS 32

static size_t bucket_of(uint64_t duration)
{
    if (duration < 8)
        return duration;
    size_t shift = (size_t)(60 - __builtin_clzll(duration));
    return TL_MIN(8 * shift + (duration >> shift), (size_t)TL_HISTOGRAM_BUCKETS - 1);
}

static int64_t middle_of(size_t bucket)
{
    if (bucket < 8)
        return (int64_t)bucket;
    size_t shift = bucket / 8 - 1;
    return (int64_t)((2 * (8 + bucket % 8) + 1) << shift >> 1);
}

void tl_histogram_add(struct tl_histogram *histogram, int64_t now_ns, int64_t duration_ns)
{
    int64_t period = now_ns >> PERIOD_BITS;
    struct tl_histogram_window *window = &histogram->windows[period % TL_HISTOGRAM_WINDOWS];
    if (tl_load(&window->period, relaxed) != period) {
        for (size_t i = 0; i < TL_HISTOGRAM_BUCKETS; i++)
            tl_store(&window->counts[i], 0, relaxed);
        tl_store(&window->max, 0, relaxed);
        // Pairs with the acquire in tl_histogram_read: who sees the new period sees no old counts.
        tl_store(&window->period, period, release);
    }
    if (duration_ns > tl_load(&window->max, relaxed))
        tl_store(&window->max, duration_ns, relaxed);
    if (TL_OBSERVES && duration_ns > tl_load(&histogram->peak, relaxed))
        tl_store(&histogram->peak, duration_ns, relaxed);
    uint64_t duration = (uint64_t)TL_MAX(duration_ns, 0);
    if (TL_OBSERVES)
        tl_bump(&histogram->total, duration);
    tl_bump(&window->counts[bucket_of(duration)], 1);
}

static int64_t percentile(const uint64_t counts[TL_HISTOGRAM_BUCKETS], const struct tl_percentiles *all, unsigned rank)
{
    size_t bucket = 0;
    for (uint64_t below = counts[0]; below * 100 < all->count * rank;)
        below += counts[++bucket];
    int64_t middle = middle_of(bucket);
    return TL_MIN(middle, all->max);
}

struct tl_percentiles tl_histogram_read(const struct tl_histogram *histogram, int64_t now_ns)
{
    return tl_histograms_read(&histogram, 1, now_ns);
}

struct tl_percentiles tl_histograms_read(const struct tl_histogram *const *histograms, size_t count, int64_t now_ns)
{
    struct tl_percentiles result = {0};
    uint64_t counts[TL_HISTOGRAM_BUCKETS] = {0};
    for (size_t i = 0; i < count * TL_HISTOGRAM_WINDOWS; i++) {
        const struct tl_histogram_window *window =
            &histograms[i / TL_HISTOGRAM_WINDOWS]->windows[i % TL_HISTOGRAM_WINDOWS];
        if (tl_load(&window->period, acquire) <= (now_ns >> PERIOD_BITS) - TL_HISTOGRAM_WINDOWS)
            continue;
        for (size_t bucket = 0; bucket < TL_HISTOGRAM_BUCKETS; bucket++) {
            uint32_t durations = tl_load(&window->counts[bucket], relaxed);
            counts[bucket] += durations;
            result.count += durations;
        }
        int64_t max = tl_load(&window->max, relaxed);
        result.max = TL_MAX(result.max, max);
    }
    result.p50 = percentile(counts, &result, 50);
    result.p99 = percentile(counts, &result, 99);
    return result;
}

struct tl_percentiles tl_histogram_read_latest(const struct tl_histogram *histogram)
{
    int64_t latest = 0;
    for (size_t i = 0; i < TL_HISTOGRAM_WINDOWS; i++) {
        int64_t period = tl_load(&histogram->windows[i].period, relaxed);
        latest = period > latest && period <= INT32_MAX ? period : latest;
    }
    return tl_histogram_read(histogram, latest << PERIOD_BITS);
}
