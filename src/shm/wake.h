// Waking a node that sleeps, at no cost while it does not.
//
// A node's `sleeps` is odd while it sleeps, and differs for each sleep. The sleeper sets it, fences, looks for work
// once more, then waits on its eventfd. A waker publishes, fences, then reads it. So one of them sees the other.
#pragma once

#include <sys/eventfd.h>

#include "shm/atomic.h"

// A writer's handle on one reader's `sleeps` and eventfd. It borrows both.
struct tl_waker {
    const _Atomic uint32_t *sleeps;
    int fd;
    uint32_t last_woken; // each sleep is signalled once, so a node that is slow to wake costs one system call
};

// After a full fence.
static inline void tl_wake(struct tl_waker *waker)
{
    uint32_t sleep = tl_load(waker->sleeps, relaxed);
    if (sleep % 2 && sleep != waker->last_woken) {
        waker->last_woken = sleep;
        eventfd_write(waker->fd, 1);
    }
}

void tl_sleep_begin(_Atomic uint32_t *sleeps);
void tl_sleep_end(_Atomic uint32_t *sleeps);

// Waits while `*word` is `value`. May return early.
void tl_futex_wait(const _Atomic uint32_t *word, uint32_t value);
// Changes the word and wakes all that wait on it.
void tl_futex_advance(_Atomic uint32_t *word);

// Spinning saves a sleep and a wake-up, but pays only while work comes that fast from another core. Starts zeroed.
struct tl_spinner {
    bool was_quick;   // the last wait was short
    uint32_t rest;    // backoff: waits with no spin, after one that failed
    uint32_t penalty; // doubles with each such failure
};

// Spins until `ready(argument)`, if that has lately paid. False when the caller has to sleep after all.
bool tl_spin(struct tl_spinner *spinner, bool (*ready)(void *), void *argument);
// Says how long that sleep took.
void tl_spinner_slept(struct tl_spinner *spinner, int64_t duration_ns);

// Whether its next wait will begin with a spin.
static inline bool tl_spinner_will_spin(const struct tl_spinner *spinner)
{
    return spinner->was_quick && !spinner->rest;
}

// Spins for that long, and touches no shared memory.
void tl_spin_for(int64_t duration_ns);
