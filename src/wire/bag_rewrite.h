// Checks a bag from another machine or a recording, and replaces what held only there: its surface IDs and times.
#pragma once

#include <tatolab/bag.h>
#include <tatolab/error.h>

struct tl_bag_changes {
    int64_t offset_ns; // added to each time in the built-ins' kinds of bag
    // Gets each short text with a `#` and each shared array's ID, in order, and none of a damaged bag. Returns its
    // replacement, or NULL for none.
    const char *(*new_id)(void *argument, const char *text, size_t size);
    void *argument;
};

// Returns `bag` if nothing changed, or else `scratch`, which may have `overflowed`. NULL unless the bag is one whole
// map with text keys, within the limits. With NULL for `changes` and `scratch` it only checks.
TL_API const struct tl_bag *tl_bag_rewrite(const struct tl_bag *bag, const struct tl_bag_changes *changes,
                                           struct tl_bag *scratch, struct tl_error *err);

// `time_ns` + `offset_ns`, kept in range and apart from TL_NO_TIME, which stays as it is.
int64_t tl_time_moved(int64_t time_ns, int64_t offset_ns);
