// The ring: a copy that the reader trusts is the bag that was written, and a lossless reader loses none.
//
// mirrors shm/ring.h tl_ring_head 933c64ec
// mirrors shm/ring.h tl_ring_tail 23a1febc
// mirrors shm/ring.c tl_ring_copy 569c1ffd
// mirrors shm/link.h tl_link_position c153fa45
// mirrors shm/reader.c next_backlog 89a349a0
// mirrors shm/reader.c commit d19ec586
// mirrors shm/reader.c tl_reader_next bdbe043a
// mirrors shm/writer.c is_needed 1e7363d1
// mirrors shm/writer.c find_obstacle 77bda960
// mirrors shm/writer.c advance_tail 72598ce6
// mirrors shm/writer.c make_room_for_bytes 30caae1b
// mirrors shm/writer.c publish 5084eb5b
// mirrors shm/writer.c tl_writer_write 94bd41ef
#include "memory.pml"

hidden byte torn_copy, tail_beyond_head, lossless_bag_lost, reuse_races_with_copy;

mtype = {
    head_store_relaxed,     // gives torn_copy
    head_load_relaxed,      // gives torn_copy
    no_writer_fence,        // gives torn_copy
    no_reader_fence,        // gives torn_copy
    no_tail_recheck,        // gives torn_copy
    tail_store_relaxed,     // gives tail_beyond_head
    tail_load_relaxed,      // gives tail_beyond_head
    progress_store_relaxed, // gives reuse_races_with_copy
    progress_load_relaxed,  // gives reuse_races_with_copy
    no_obstacle_for_tail    // gives lossless_bag_lost
};

// The third bag wraps round the arena and pushes out two, so the fourth overwrites with no fence of its own.
#define BAGS 5
#define ENTRIES 2
#define WORDS 3
#define SIZE(bag) (bag == 1 || bag == 2 -> 2 : 1)
#define POSITION(bag) (bag + (bag > 1) + (bag > 2))
// As many as the entries, which the C never allows, so that a lossless link also gets in the way of the tail.
#define CAPACITY 2

#define HEAD 0
#define TAIL 1
#define RECEIVED 2
#define SKIPPED 3
#define COPIED 4 // a mark for each bag that the lossless reader is done with
#define ENTRY(bag) (5 + (bag) % ENTRIES)
#define ARENA(at) (7 + (at) % WORDS)

// One word stands for all of an entry's fields.
#define DESCRIBE(bag) (4 * POSITION(bag) + SIZE(bag))

#define MIN(x, y) (x < y -> x : y)

bool lossless;

inline tl_link_position()
{
    load(RECEIVED, relaxed_by(progress_load_relaxed, acquire), cursor);
    atomic {
        load(SKIPPED, relaxed_by(progress_load_relaxed, acquire), skipped);
        cursor = cursor + skipped;
        skipped = 0
    }
}

inline find_obstacle(wanted_tail)
{
    tl_link_position();
    if
    :: head >= cursor + CAPACITY || cursor < wanted_tail -> cursor = 0; goto tl_writer_write
    :: else -> ceiling = cursor + CAPACITY; cursor = 0
    fi
}

proctype writer()
{
    THREAD;
    byte head, tail, new_tail, floor, ceiling, cursor, skipped;

    // Waiting is in wake_writer.pml. Here it only tries again.
tl_writer_write:
    if
    :: lossless && head >= ceiling -> find_obstacle(tail)
    :: else
    fi;

    // make_room_for_bytes
    d_step {
        new_tail = tail + (head - tail == ENTRIES);
        do
        :: new_tail != head && POSITION(head) + SIZE(head) - POSITION(new_tail) > WORDS -> new_tail++
        :: else -> break
        od;
        skip
    }

    // advance_tail
    if
    :: tail < new_tail ->
        if
        :: lossless && new_tail > floor && !mutated(no_obstacle_for_tail) ->
            // is_needed
            tl_link_position();
            floor = cursor;
            if
            :: new_tail > floor -> find_obstacle(new_tail)
            :: else -> cursor = 0
            fi
        :: else
        fi;
        forbid(reuse_races_with_copy, lossless && !has_seen(COPIED, new_tail));
        tail = new_tail;
        store(TAIL, tail, relaxed_by(tail_store_relaxed, release));
        fence(relaxed_by(no_writer_fence, release))
    :: else
    fi;

    // publish
    store(ARENA(POSITION(head)), head + 1, relaxed);
    if
    :: SIZE(head) == 2 -> store(ARENA(POSITION(head) + 1), head + 1, relaxed)
    :: else
    fi;
    store(ENTRY(head), DESCRIBE(head), relaxed);
    head++;
    store(HEAD, head, relaxed_by(head_store_relaxed, release));

    // The seq_cst fences here and in `commit` are for wake-ups. They are left out, so the ring does not lean on them.
    if
    :: head < BAGS -> goto tl_writer_write
    :: else
    fi
}

// Unless it is lossless it stores nothing, and so stands for a tap too.
proctype reader()
{
    THREAD;
    byte cursor, head, tail, entry, word;
    bool differs;

    do
    :: cursor == BAGS -> break
    :: else ->
        // next_backlog
        load(TAIL, relaxed_by(tail_load_relaxed, acquire), tail);
        if
        :: lossless && cursor < head && tail < head
        :: else ->
            load(HEAD, relaxed_by(head_load_relaxed, acquire), head);
            forbid(tail_beyond_head, tail > head)
        fi;
        // tl_reader_catch_up
        forbid(lossless_bag_lost, lossless && (cursor < tail || cursor + CAPACITY < head));
        d_step { cursor = (cursor < tail -> MIN(tail, head) : cursor); tail = 0 }

        if
        :: cursor < head ->
            // tl_ring_copy, with a relaxed load for each word of the memcpy
            load(ENTRY(cursor), relaxed, entry);
            atomic {
                load(ARENA(entry / 4), relaxed, word);
                differs = entry != DESCRIBE(cursor) || word != cursor + 1;
                word = 0
            }
            atomic {
                if
                :: entry % 4 == 2 ->
                    load(ARENA(entry / 4 + 1), relaxed, word);
                    differs = differs || word != cursor + 1
                :: else
                fi;
                entry = 0;
                word = 0
            }
            fence(relaxed_by(no_reader_fence, acquire));
            atomic {
                load(TAIL, relaxed, tail);
                forbid(torn_copy, differs && (cursor >= tail || mutated(no_tail_recheck)));
                forbid(lossless_bag_lost, lossless && cursor < tail);
                differs = false;
                tail = 0;
                cursor++
            }

            // commit. A whole bag is skipped when the node has no room for its frames.
            if
            :: lossless ->
                mark(COPIED);
                if
                :: store(RECEIVED, latest(RECEIVED) + 1, relaxed_by(progress_store_relaxed, release))
                :: !latest(SKIPPED) -> store(SKIPPED, 1, relaxed_by(progress_store_relaxed, release))
                fi
            :: else
            fi
        :: else
        fi
    od
}

init
{
    atomic {
        location(HEAD, BAGS);
        location(TAIL, 2);
        location(RECEIVED, BAGS);
        location(SKIPPED, 1);
        location(COPIED, BAGS);
        location(ENTRY(0), 3);
        location(ENTRY(1), 2);
        location(ARENA(0), 3);
        location(ARENA(1), 2);
        location(ARENA(2), 2);
        if
        :: lossless = false
        :: lossless = true
        fi;
        run writer();
        run reader()
    }
}
