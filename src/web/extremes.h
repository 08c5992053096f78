// The lowest and the highest value of one number in a run of bags, so that a plot misses no spike in those that are not
// sent.
#pragma once

#include <jansson.h>

#include <tatolab/bag.h>

// Starts zeroed, but for `path`.
struct tl_extremes {
    const json_t *path; // of keys and indexes
    uint64_t bags, found;
    double low, high;
    int64_t low_ns, high_ns;
};

void tl_extremes_add(struct tl_extremes *self, const struct tl_bag *bag);

// The two as `[[timestamp_ns, value], …]`, in order of time, or an empty list if no bag had the number. Begins a new
// run.
json_t *tl_extremes_take(struct tl_extremes *self);
