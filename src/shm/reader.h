// Reads one link. One thread at a time.
#pragma once

#include "shm/holds.h"
#include "shm/link.h"

// Borrows the ring and the page. It keeps nothing that matters, so a new one goes on where a killed one stopped.
// Set the first three, and zero the rest.
struct tl_reader {
    const struct tl_ring *ring;
    struct tl_link_page *page;
    struct tl_wiring wiring;
    uint32_t waits_answered;
    bool holds_writer; // as of its last read
    uint64_t head_seen;
    uint64_t left;          // bags that were still queued after the last one taken
    struct tl_span span;    // for a bag that follows from the last one taken
    uint64_t lost_before;   // the last one taken: see tl_reader_lost
    int64_t now_ns;         // optional: the time of the next read, which spares it a look at the clock
    struct tl_holds *spare; // optional: references that it may let go, oldest first, to make room for a bag's frames
};

// What the link looks like now.
struct tl_backlog {
    uint64_t first; // the sequence number of the oldest queued bag
    uint64_t queued;
    uint64_t sent;
};

struct tl_backlog tl_reader_backlog(const struct tl_reader *reader);

// Bags that were sent on the link and never reached its ring. The backlog and `skipped` know nothing of them.
uint64_t tl_reader_lost(const struct tl_reader *reader);

// Counts the bags before the backlog as skipped. Once a link is cut, only its reader can tell that they were lost.
void tl_reader_catch_up(struct tl_reader *reader, struct tl_backlog backlog);

enum tl_read_result {
    TL_READ_NOTHING,
    TL_READ_BAG,
    TL_READ_OVER_LIMIT, // `holder` had no room for its frames, so the bag was dropped
};

struct tl_held_frames {
    size_t count;
    struct tl_frame *items[TL_BAG_MAX_FRAMES];
};

// Leaves it empty.
void tl_held_frames_release(struct tl_held_frames *frames);

// Takes the oldest queued bag, with a reference to each of its frames.
enum tl_read_result tl_reader_next(struct tl_reader *reader, struct tl_holder *holder, struct tl_bag *bag,
                                   struct tl_held_frames *frames);
