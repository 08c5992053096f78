// Short names for the atomics that shared memory is made of.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// A flag in shared memory is a uint8_t, since a node may scribble a value that no bool can have.
#define tl_load(place, order) atomic_load_explicit(place, memory_order_##order)
#define tl_store(place, value, order) atomic_store_explicit(place, value, memory_order_##order)
#define tl_fence(order) atomic_thread_fence(memory_order_##order)

// Adds to a counter that has one writer, without a locked instruction.
#define tl_bump(place, amount) tl_store(place, tl_load(place, relaxed) + (amount), relaxed)

// Sequence numbers wrap, so they are compared by their distance.
static inline bool tl_before(uint64_t a, uint64_t b)
{
    return (int64_t)(a - b) < 0;
}

static inline uint64_t tl_later(uint64_t a, uint64_t b)
{
    return tl_before(a, b) ? b : a;
}

static inline uint64_t tl_earlier(uint64_t a, uint64_t b)
{
    return tl_before(a, b) ? a : b;
}

// Marks a place between two stores that others can see. The crash tests build with a hook that kills the process at
// each one in turn.
#ifdef TL_STEP_HOOK
void TL_STEP_HOOK(void);
#define TL_STEP() TL_STEP_HOOK()
#else
#define TL_STEP() ((void)0)
#endif
