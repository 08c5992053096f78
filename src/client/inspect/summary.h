// What the numbers in a bag come to: the level of its audio, and the range of its arrays.
#pragma once

#include <jansson.h>

#include "builtins/common/audio_bag.h"
#include "shm/holder.h"

// Starts zeroed. The last six are of the finite ones.
struct tl_numbers {
    uint64_t count, nans, infinities;
    uint64_t hash;
    uint64_t fractions, clipped; // how many are no whole number, and how many are at or past 1 in size
    double min, max, sum, sum_of_squares;
};

// Of a larger array, only `most` elements, spread evenly. One that holds no plain numbers adds nothing.
void tl_numbers_add(struct tl_numbers *numbers, const char *dtype, const void *data, size_t size, size_t most);
// With full scale as 1.
void tl_numbers_add_audio(struct tl_numbers *numbers, const struct tl_audio *audio);
double tl_numbers_peak(const struct tl_numbers *numbers);
double tl_numbers_rms(const struct tl_numbers *numbers);
json_t *tl_numbers_describe(const struct tl_numbers *numbers);

// `path` is such as "pose.x". All that lies in one list counts together, under the list's path.
typedef void tl_numbers_visitor(void *user, const char *path, const struct tl_numbers *numbers, bool is_array);
// Visits each float, array and list of them. `holder` reaches shared arrays.
void tl_bag_visit_numbers(const struct tl_bag *bag, struct tl_holder *holder, size_t most, tl_numbers_visitor *visit,
                          void *user);

// {"audio": {…}} or {"arrays": {path: {…}}}. NULL for a bag with neither.
json_t *tl_bag_summary(const struct tl_bag *bag, struct tl_holder *holder);
