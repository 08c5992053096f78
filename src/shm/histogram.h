// Durations of about the last 10 s, in shared memory: lock-free, for one writer and any readers.
#pragma once

#include <stddef.h>

#include "shm/atomic.h"

// Eight buckets to a doubling, so a percentile is within 7%, up to an hour.
#define TL_HISTOGRAM_BUCKETS 320
// Each covers 2^32 ns, and they are reused in turn.
#define TL_HISTOGRAM_WINDOWS 3

struct tl_histogram {
    _Atomic uint64_t total; // of all durations ever
    _Atomic int64_t peak;   // since the runtime last set it to 0, for the history
    struct tl_histogram_window {
        _Atomic int64_t period;
        _Atomic int64_t max;
        _Atomic uint32_t counts[TL_HISTOGRAM_BUCKETS];
    } windows[TL_HISTOGRAM_WINDOWS];
};

// All zero when there was nothing.
struct tl_percentiles {
    uint64_t count;
    int64_t p50, p99, max;
};

void tl_histogram_add(struct tl_histogram *histogram, int64_t now_ns, int64_t duration_ns);
struct tl_percentiles tl_histogram_read(const struct tl_histogram *histogram, int64_t now_ns);
// Of several together.
struct tl_percentiles tl_histograms_read(const struct tl_histogram *const *histograms, size_t count, int64_t now_ns);
// As it read when the last duration was added, however long ago that was.
struct tl_percentiles tl_histogram_read_latest(const struct tl_histogram *histogram);
