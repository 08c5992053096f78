// A writer never waits for good once its lossless reader has made room, or the runtime has let it go.
//
// mirrors shm/wake.c tl_futex_wait a6fda882
// mirrors shm/wake.c tl_futex_advance bad86261
// mirrors shm/link.h tl_link_position c153fa45
// mirrors shm/link.c tl_link_hold_writer 543dfbf2
// mirrors shm/reader.c commit d19ec586
// mirrors shm/writer.c holds_writer cb28731b
// mirrors shm/writer.c find_obstacle 77bda960
// mirrors shm/writer.c has_moved ec0b678d
// mirrors shm/writer.c tl_writer_wait 38d36c2f
// mirrors node/output.c wait_for_reader 018b85d1
#include "memory.pml"

hidden byte lost_wake_up;

mtype = {
    no_writer_fence,      // gives lost_wake_up
    no_reader_fence,      // gives lost_wake_up
    no_last_look,         // gives lost_wake_up
    turn_read_after_look, // gives lost_wake_up
    wait_not_announced,   // gives lost_wake_up
    advance_relaxed,      // gives lost_wake_up
    wake_without_advance, // gives lost_wake_up
    only_one_woken        // gives lost_wake_up
};

// The link has room for one bag and starts full. Each of the writer's threads has one more to write.
#define THREADS 2

#define POSITION 0 // `received`. ring.pml has its sum with `skipped`
#define WAITS 1
#define TURN 2
#define LET_GO 3 // the opposite of `holds_writer`, since a location starts as 0

byte head = 1; // passes no view on: waking the reader is in wake_reader.pml
bool reader_is_gone;

// The context's mutex.
bool locked;
int lock_view;

// The kernel's queue for the futex, with a bit for each thread.
byte waiters;

inline tl_futex_advance()
{
    rmw(TURN, old, old + !mutated(wake_without_advance), relaxed_by(advance_relaxed, seq_cst));
    d_step { old = 0; waiters = (mutated(only_one_woken) -> waiters & (waiters - 1) : 0) }
}

// The kernel compares and queues as one step, which no wake can come between. It passes on no view but that of the
// word itself.
inline tl_futex_wait()
{
    d_step { waiters = waiters | (latest(TURN) == turn -> me : 0); turn = 0 }
    if
    :: d_step { !(waiters & me); seen = seen | UP_TO(TURN, stores[TURN]) }
    :: timeout -> forbid(lost_wake_up, true)
    fi
}

proctype writer(byte me)
{
    THREAD;
    byte obstacle, position, turn, old;
    bool let_go;

    do
    ::  // find_obstacle, under the mutex
        d_step { !locked; locked = true; seen = seen | lock_view }
        load(POSITION, acquire, obstacle);
        if
        :: head > obstacle -> load(LET_GO, acquire, let_go)
        :: else
        fi;
        if
        :: head <= obstacle || let_go -> d_step { head++; locked = false; lock_view = seen }; break
        :: else -> d_step { locked = false; lock_view = seen }
        fi;

        // tl_writer_wait
        load(TURN, seq_cst, turn);
        if
        :: !mutated(wait_not_announced) -> atomic { rmw(WAITS, old, old + 1, seq_cst); old = 0 }
        :: else
        fi;
        fence(relaxed_by(no_writer_fence, seq_cst));
        // has_moved
        load(POSITION, acquire, position);
        if
        :: position == obstacle -> load(LET_GO, acquire, let_go)
        :: else
        fi;
        if
        :: mutated(turn_read_after_look) -> load(TURN, seq_cst, turn)
        :: else
        fi;
        if
        :: (position == obstacle && !let_go) || mutated(no_last_look) -> tl_futex_wait()
        :: else
        fi;
        d_step { obstacle = 0; position = 0; turn = 0; let_go = false }
    od
}

proctype reader()
{
    THREAD;
    byte waits, waits_answered, old;

    do
    :: latest(POSITION) == THREADS -> break
    :: latest(POSITION) < THREADS && latest(POSITION) < head ->
        // commit
        store(POSITION, latest(POSITION) + 1, release);
        fence(relaxed_by(no_reader_fence, seq_cst));
        load(WAITS, acquire, waits);
        if
        :: waits != waits_answered -> waits_answered = waits; tl_futex_advance()
        :: else
        fi
    :: latest(POSITION) < THREADS && latest(POSITION) < head -> reader_is_gone = true; break
    od
}

// It acts only when the reader has gone, or its wake-up would hide one that the reader lost.
proctype runtime()
{
    THREAD;
    byte old;

end:
    reader_is_gone;
    // tl_link_hold_writer
    store(LET_GO, true, release);
    tl_futex_advance()
}

init
{
    atomic {
        location(POSITION, THREADS);
        location(WAITS, 12);
        location(TURN, THREADS + 1);
        location(LET_GO, 1);
        run runtime();
        run reader();
        run writer(1);
        run writer(2)
    }
}
