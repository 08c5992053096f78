// One slot of the frame pool: whoever holds a frame sees its finished pixels, and it is not recycled under them.
//
// mirrors shm/pool.c tl_pool_hold 243cd6a4
// mirrors shm/pool.c tl_pool_release 80ba3790
// mirrors shm/pool.c is_held 8e503778
// mirrors shm/pool.c tl_pool_recycle ae6c1bb2
// mirrors shm/holder.c tl_holder_hold e8fa94f5
// mirrors shm/holder.c tl_holder_release ee4a6904
// mirrors shm/holder.c tl_holder_make cea7d13a
// mirrors shm/writer.c publish 5084eb5b
#include "memory.pml"

hidden byte recycled_while_held, wrong_pixels, painting_races_with_reading, live_frame_refused;

mtype = {
    no_tick,               // gives recycled_while_held
    tick_relaxed,          // gives recycled_while_held
    no_generation_recheck, // gives recycled_while_held
    word_load_relaxed,     // gives recycled_while_held
    no_look_at_bits,       // gives recycled_while_held
    no_word_recheck,       // gives recycled_while_held
    release_relaxed,       // gives painting_races_with_reading
    bits_load_relaxed,     // gives painting_races_with_reading
    head_relaxed,          // gives live_frame_refused
    head_and_tick_relaxed  // gives wrong_pixels
};

#define FRAMES 2

#define WORD 0
#define LOW_BITS 1
#define HIGH_BITS 2
#define PIXELS 3 // and the slot's width, height and timestamp. Each frame is painted with its generation
#define HEAD 4   // holds the surface ID itself: ring.pml shows that a bag arrives whole
#define READ(reader) (5 + reader) // a mark after its look at the pixels

// Holders, in two words of bits, so that a frame can change hands in the middle of is_held.
#define PRODUCER 2
#define RING 3
#define BITS(holder) (holder == 0 -> LOW_BITS : HIGH_BITS)

#define TICKS 8
#define GENERATION(word) ((word) / TICKS)

#define HEAD_ORDER(order) relaxed_by(head_relaxed, relaxed_by(head_and_tick_relaxed, order))
#define TICK_ORDER relaxed_by(tick_relaxed, relaxed_by(head_and_tick_relaxed, seq_cst))

#define HOLDER byte generation, word, found; bool ok

inline set_bit(holder)
{
    atomic { rmw(BITS(holder), found, found | 1 << holder, seq_cst); found = 0 }
}

inline tl_pool_release(holder)
{
    atomic { rmw(BITS(holder), found, found & ~(1 << holder), relaxed_by(release_relaxed, seq_cst)); found = 0 }
}

// A weak exchange that fails for no reason only goes round again, so it is a strong one here.
inline tl_pool_hold(holder)
{
    atomic { load(WORD, seq_cst, word); ok = GENERATION(word) == generation; word = 0 }
    if
    :: ok ->
        set_bit(holder);
        load(WORD, seq_cst, word);
        do
        :: GENERATION(word) == generation || mutated(no_generation_recheck) ->
            atomic {
                compare_exchange(WORD, word, word + !mutated(no_tick), TICK_ORDER, found);
                if
                :: found == word -> word = 0; found = 0; break
                :: else -> word = found; found = 0
                fi
            }
        :: else -> ok = false; word = 0; tl_pool_release(holder); break
        od
    :: else
    fi;
    skip
}

// The start of tl_pool_recycle: the word, then is_held.
inline look_at_slot()
{
    load(WORD, relaxed_by(word_load_relaxed, seq_cst), word);
    atomic { load(LOW_BITS, relaxed_by(bits_load_relaxed, seq_cst), found); ok = !found; found = 0 }
    atomic {
        if
        :: ok -> load(HIGH_BITS, relaxed_by(bits_load_relaxed, seq_cst), found); ok = !found; found = 0
        :: else
        fi;
        ok = ok || mutated(no_look_at_bits)
    }
}

inline advance_generation()
{
    atomic {
        generation = GENERATION(word) + 1;
        word = (mutated(no_word_recheck) -> latest(WORD) : word);
        compare_exchange(WORD, word, generation * TICKS, seq_cst, found);
        ok = found == word;
        word = 0;
        found = 0
    }
}

proctype producer()
{
    THREAD;
    HOLDER;
    byte frames;
    // When the slot is held the C takes another, so this ends.
    do
    :: frames == FRAMES -> break
    :: else ->
        // tl_pool_recycle
        look_at_slot();
        if
        :: ok -> set_bit(PRODUCER)
        :: else -> break
        fi;
        advance_generation();
        if
        :: ok
        :: else -> tl_pool_release(PRODUCER); break
        fi;

        // tl_holder_make, and the node's own drawing
        atomic {
            forbid(painting_races_with_reading,
                   !has_seen(READ(0), stores[READ(0)]) || !has_seen(READ(1), stores[READ(1)]));
            forbid(recycled_while_held, GENERATION(latest(WORD)) != generation);
            store(PIXELS, generation, relaxed)
        }

        // publish
        tl_pool_hold(RING);
        forbid(recycled_while_held, !ok);
        store(HEAD, generation, HEAD_ORDER(release));

        // The call ends, and later `tidy` lets the bag go.
        frames++;
        if
        :: frames < FRAMES -> tl_pool_release(PRODUCER); tl_pool_release(RING)
        :: else
        fi
    od
}

// A node or a tap, which may come at any time after the ring has let go.
proctype reader(byte me)
{
    THREAD;
    HOLDER;

    load(HEAD, HEAD_ORDER(acquire), generation);
    if
    :: generation ->
        tl_pool_hold(me);
        if
        :: ok ->
            atomic {
                load(PIXELS, relaxed, found);
                forbid(wrong_pixels, found != generation);
                found = 0;
                mark(READ(me))
            }
            atomic {
                forbid(recycled_while_held, GENERATION(latest(WORD)) != generation);
                tl_pool_release(me)
            }
        :: else -> forbid(live_frame_refused, GENERATION(latest(WORD)) == generation)
        fi
    :: else
    fi
}

init
{
    atomic {
        location(WORD, 2 * FRAMES + 2);
        location(LOW_BITS, 2);
        location(HIGH_BITS, 4 * FRAMES + 2);
        location(PIXELS, FRAMES);
        location(HEAD, FRAMES);
        location(READ(0), 1);
        location(READ(1), 1);
        run producer();
        run reader(0);
        run reader(1)
    }
}
