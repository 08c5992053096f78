// References to frames, grouped by the bag that named them, and let go oldest bag first.
#pragma once

#include "shm/holder.h"

// Starts zeroed.
struct tl_holds {
    struct tl_hold {
        uint64_t bag;
        struct tl_frame *frame;
    } * items;
    size_t first, count, capacity;
    size_t bags; // how many different ones
};

// Takes over a reference. False when out of memory: it is then released.
bool tl_holds_add(struct tl_holds *holds, uint64_t bag, struct tl_frame *frame);

static inline uint64_t tl_holds_oldest(const struct tl_holds *holds)
{
    return holds->items[holds->first].bag;
}

// The oldest is at 0.
static inline struct tl_frame *tl_holds_at(const struct tl_holds *holds, size_t index)
{
    return holds->items[(holds->first + index) % holds->capacity].frame;
}

// Releases the frames of the oldest bag. There must be one.
void tl_holds_pop(struct tl_holds *holds);
void tl_holds_clear(struct tl_holds *holds);
// Frees the list and releases nothing.
void tl_holds_free(struct tl_holds *holds);
