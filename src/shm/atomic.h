// Short names for the atomics that shared memory is made of.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TL_UNDER_TSAN
#endif
#endif

// A copy may race with the writer, and is then thrown away. ThreadSanitizer accepts that only from atomics.
static inline void tl_copy_racily(void *to, const void *from, size_t size)
{
#ifdef TL_UNDER_TSAN
    size_t words = ((uintptr_t)to | (uintptr_t)from) % 8 ? 0 : size / 8;
    for (size_t i = 0; i < words; i++)
        tl_store((_Atomic uint64_t *)to + i, tl_load((_Atomic uint64_t *)from + i, relaxed), relaxed);
    for (size_t i = 8 * words; i < size; i++)
        tl_store((_Atomic char *)to + i, tl_load((_Atomic char *)from + i, relaxed), relaxed);
#else
    if (size)
        memcpy(to, from, size);
#endif
}

// The benchmark builds a copy of the library with this 0, to measure what the history and traces cost a bag.
#ifndef TL_OBSERVES
#define TL_OBSERVES 1
#endif

// Marks a place between two stores that others can see. The crash tests build with a hook that kills the process at
// each one in turn.
#ifdef TL_STEP_HOOK
void TL_STEP_HOOK(void);
#define TL_STEP() TL_STEP_HOOK()
#else
#define TL_STEP() ((void)0)
#endif
