#include "shm/wake.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <tatolab/clock.h>

#include "base/util.h"

// Longer than a wake-up on either side, so two nodes that answer each other find their way into spinning.
#define SPIN_NS (50 * TL_MICROSECOND)
#define LONGEST_REST 1024u

void tl_sleep_begin(_Atomic uint32_t *sleeps)
{
    // It is odd already if the node was killed in its sleep.
    tl_store(sleeps, (tl_load(sleeps, relaxed) + 1) | 1, relaxed);
    // Pairs with the fence before tl_wake.
    tl_fence(seq_cst);
}

void tl_sleep_end(_Atomic uint32_t *sleeps)
{
    tl_bump(sleeps, 1);
}

void tl_futex_wait(const _Atomic uint32_t *word, uint32_t value)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value, NULL, NULL, 0);
}

void tl_futex_advance(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static inline void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool spin_briefly(bool (*ready)(void *), void *argument)
{
    for (int64_t give_up = 0;;) {
        for (int i = 0; i < 32; i++) {
            if (ready(argument))
                return true;
            relax();
        }
        int64_t now = tl_now_ns();
        if (!give_up)
            give_up = now + SPIN_NS;
        else if (now > give_up)
            return false;
    }
}

void tl_spin_for(int64_t duration_ns)
{
    for (int64_t until = tl_now_ns() + duration_ns; tl_now_ns() < until;)
        relax();
}

bool tl_spin(struct tl_spinner *spinner, bool (*ready)(void *), void *argument)
{
    if (!spinner->was_quick)
        return false;
    if (spinner->rest) {
        spinner->rest--;
        return false;
    }
    if (spin_briefly(ready, argument)) {
        spinner->penalty -= spinner->penalty > 0;
        return true;
    }
    // Most likely the other side needs this very core.
    spinner->rest = spinner->penalty;
    spinner->penalty = TL_MIN(2 * spinner->penalty + 1, LONGEST_REST);
    return false;
}

void tl_spinner_slept(struct tl_spinner *spinner, int64_t duration_ns)
{
    spinner->was_quick = duration_ns < SPIN_NS;
}
