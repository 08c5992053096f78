// A walk over a bag that came from outside: it checks the bag, and finds what is true only where the bag was made.
#pragma once

#include <tatolab/bag.h>
#include <tatolab/error.h>

// A time in one of the built-ins' bags (TL_INT), or short text with a `#`, which may be a surface ID (TL_TEXT).
struct tl_bag_place {
    size_t from, to; // its packed bytes
    struct tl_value value;
};

// Returns 0, or -1 to end the walk.
typedef int tl_bag_visitor(void *argument, const struct tl_bag_place *place);

// Fails unless the bag is one whole map with text keys, within the limits. `visit` may be NULL; it gets the places in
// order, and none of a damaged bag. `err` is left alone when it ends the walk.
TL_API int tl_bag_walk(const struct tl_bag *bag, tl_bag_visitor *visit, void *argument, struct tl_error *err);
