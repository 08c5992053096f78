// A node never sleeps for good while a bag is queued for it.
//
// mirrors shm/wake.h tl_wake 04b1f5a0
// mirrors shm/wake.c tl_sleep_begin 17c94770
// mirrors shm/wake.c tl_sleep_end 3b6e5419
// mirrors shm/writer.c tl_writer_add_link bcb2c418
// mirrors shm/writer.c tl_writer_write 94bd41ef
// mirrors node/loop.c clear_eventfd e91a8c11
// mirrors node/loop.c wait_for_work 888bc761
#include "memory.pml"

hidden byte lost_wake_up;

mtype = {
    no_writer_fence,       // gives lost_wake_up
    no_sleeper_fence,      // gives lost_wake_up
    sleeper_fence_acq_rel, // gives lost_wake_up
    no_last_look,          // gives lost_wake_up
    one_number_for_sleeps, // gives lost_wake_up
    silence_after_look,    // gives lost_wake_up
    no_add_link_fence      // gives lost_wake_up
};

// Either one writer sends both bags, or two send one each, on rings of their own.
#define BAGS 2

#define HEAD(ring) ring
#define SLEEPS 2

// The eventfd. It passes no view on, though the kernel's does.
bool eventfd;
byte taken[2];

proctype writer(byte ring; byte bags)
{
    THREAD;
    byte head, sleep, last_woken;

    do
    :: head == bags -> break
    :: else ->
        // publish
        head++;
        store(HEAD(ring), head, release);
        if
        :: // tl_writer_write
            fence(relaxed_by(no_writer_fence, seq_cst))
        :: head == bags ->
            // Killed here, and its successor calls tl_writer_add_link. An old position would only signal more often.
            fence(relaxed_by(no_add_link_fence, seq_cst));
            if
            :: taken[ring] == head -> break
            :: else
            fi
        fi;

        // tl_wake
        load(SLEEPS, relaxed, sleep);
        d_step {
            if
            :: sleep % 2 && sleep != last_woken -> last_woken = sleep; eventfd = true
            :: else
            fi;
            sleep = 0
        }
    od
}

// tl_inputs_status
inline input_status()
{
    load(HEAD(0), acquire, heads[0]);
    load(HEAD(1), acquire, heads[1])
}

#define HAS_NEWS (heads[0] != taken[0] || heads[1] != taken[1])

inline clear_eventfd()
{
    d_step { eventfd = eventfd && !was_signalled; was_signalled = false }
}

proctype node()
{
    THREAD;
    byte heads[2];
    bool was_signalled;

    // process_until_ordered
    do
    :: taken[0] + taken[1] == BAGS -> break
    :: else ->
        input_status();
        if
        :: HAS_NEWS -> d_step { taken[0] = heads[0]; taken[1] = heads[1] }
        :: else ->
            // wait_for_work
            if
            :: !mutated(silence_after_look) -> clear_eventfd()
            :: else
            fi;
            // tl_sleep_begin. Only this thread stores the word, so it loads the latest.
            store(SLEEPS, (mutated(one_number_for_sleeps) -> 1 : (latest(SLEEPS) + 1) | 1), relaxed);
            fence((mutated(sleeper_fence_acq_rel) -> acq_rel : relaxed_by(no_sleeper_fence, seq_cst)));
            // has_news
            if
            :: !mutated(no_last_look) -> input_status()
            :: else
            fi;
            if
            :: mutated(silence_after_look) -> clear_eventfd()
            :: else
            fi;
            // sleep_until
            if
            :: HAS_NEWS
            :: else ->
                if
                :: eventfd -> was_signalled = true
                :: timeout -> forbid(lost_wake_up, true)
                fi
            fi;
            // tl_sleep_end
            store(SLEEPS, latest(SLEEPS) + 1, relaxed)
        fi
    od
}

init
{
    atomic {
        location(HEAD(0), BAGS);
        location(HEAD(1), 1);
        location(SLEEPS, 4 * BAGS);
        run node();
        if
        :: run writer(0, BAGS)
        :: run writer(0, 1); run writer(1, 1)
        fi
    }
}
