// Writes a ring, for all of its links. One thread at a time, but for tl_writer_wait.
#pragma once

#include "shm/holds.h"
#include "shm/link.h"
#include "shm/wake.h"

// An output keeps the frames of this many bags, read or not, so that a tap can take them.
#define TL_BAGS_KEPT_FOR_TAPS 4

// A link as its writer sees it. The caller owns it, and fills all but `next`.
struct tl_writer_link {
    struct tl_writer_link *next;
    const struct tl_link_page *page;
    struct tl_wiring wiring;
    struct tl_waker waker;
};

struct tl_writer {
    const struct tl_ring *ring;
    struct tl_writer_link *links;
    struct tl_holder holder; // the ring's own: its frames outlive this process
    struct tl_holds holds;

    uint64_t head, tail, position, lost;
    unsigned order;
    unsigned wanted_order;                    // the largest that a bag or a queue asked for since the last trim
    uint32_t left_arenas;                     // a bit for each other order that may have memory
    uint64_t left_at[TL_ARENA_MAX_ORDER + 1]; // for those, a head that is past all their bags
    // What was last learnt from the readers, so that most writes leave their cache lines alone.
    uint64_t floor;   // no link needs a bag before this
    uint64_t ceiling; // no lossless link is full before the head gets here
};

// Borrows `ring` and `pool`. Carries on from wherever an earlier writer stopped, or was killed.
int tl_writer_open(struct tl_writer *writer, const struct tl_ring *ring, struct tl_pool *pool, uint32_t holder,
                   struct tl_error *err);
// Leaves the queued bags and their frames to the readers. Accepts a zeroed writer.
void tl_writer_close(struct tl_writer *writer);

void tl_writer_add_link(struct tl_writer *writer, struct tl_writer_link *link);
void tl_writer_remove_link(struct tl_writer *writer, struct tl_writer_link *link);

struct tl_outgoing_bag {
    const void *data;
    size_t size; // TL_BAG_MAX_SIZE at most
    int64_t timestamp_ns;
    int64_t now_ns;
    struct tl_frame *const *frames; // all different, and held by the caller
    size_t frame_count;
    struct tl_span *span; // NULL for a bag that begins here and now
};

// Backpressure: a lossless link that has no room, and how far its reader had come.
struct tl_obstacle {
    struct tl_writer_link *link;
    uint64_t position;
};

// Writes the bag and wakes its readers. False, with nothing written, when it has to wait for `obstacle`.
bool tl_writer_write(struct tl_writer *writer, const struct tl_outgoing_bag *bag, struct tl_obstacle *obstacle);

// Gives back the frames that readers have passed, and the memory that no bag has needed since the last call. Call it
// every TL_TRIM_PERIOD_NS or so while tl_writer_has_excess.
void tl_writer_trim(struct tl_writer *writer);

static inline bool tl_writer_has_excess(const struct tl_writer *writer)
{
    // Up to 1 MiB is not worth waking for.
    return writer->holds.bags > TL_BAGS_KEPT_FOR_TAPS || writer->order > 20 || writer->left_arenas >> 21;
}

// Counts bags that were meant for the ring and never reached it. Each link that is wired to it takes them as sent and
// dropped. It wakes no one, and pushes no queued bag out.
void tl_writer_count_lost(struct tl_writer *writer, uint64_t count);

// Returns when the obstacle has moved, or sooner. Any thread, while the link exists.
void tl_writer_wait(const struct tl_ring *ring, struct tl_obstacle *obstacle);
