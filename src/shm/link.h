// A link's counters. Its reader stores only how many bags it received and skipped; the rest follows from those and
// the ring's head. So the counts add up while the reader is stuck or dead, and no kill can tear them.
#pragma once

#include "shm/histogram.h"
#include "shm/ring.h"

struct tl_link_page {
    // Written by the reader.
    alignas(TL_CACHE_LINE) _Atomic uint64_t received;
    _Atomic uint64_t skipped;
    _Atomic int64_t capture_age_ns; // from the latest received bag's timestamp to its read

    // Written by the runtime.
    alignas(TL_CACHE_LINE) _Atomic uint32_t wiring; // which one may be read
    _Atomic uint64_t limit;                         // received + skipped stops here
    _Atomic uint8_t holds_writer;                   // lossless, and its reader is there or on its way
    _Atomic uint32_t turn;                          // a futex for a writer that waits; the reader advances it too
    _Atomic uint64_t lost;                          // on the way to its rings, as of the last cut

    alignas(TL_CACHE_LINE) struct tl_histogram latency;
};

// A link outlives its source. Each time that it is joined to a ring is a wiring, and its counts run on through them.
struct tl_wiring {
    uint32_t number;
    uint32_t capacity;
    bool lossless;
    uint64_t base;      // base + received + skipped is the sequence number to read next
    uint64_t start;     // the first bag of this wiring
    uint64_t lost_base; // the ring's `lost`, less this, is the link's
};

static inline uint64_t tl_link_position(const struct tl_link_page *page)
{
    // Pairs with the releases in the reader, which is done with every bag before this.
    return tl_load(&page->received, acquire) + tl_load(&page->skipped, acquire);
}

// The runtime's side of a link. Set `page` and the wiring's `capacity` and `lossless`, and zero the rest.
struct tl_link {
    struct tl_link_page *page;
    struct tl_wiring wiring;
    const struct tl_ring *ring; // borrowed while it is wired
    uint64_t end;               // once cut: the head at that moment
    uint64_t lost;              // as of the last cut
};

// From now on the ring's bags are the link's. Any that were still queued from before count as dropped.
void tl_link_wire(struct tl_link *link, const struct tl_ring *ring);
// No later bag is the link's. The reader may still take those that are queued.
void tl_link_cut(struct tl_link *link);
// Counts all that is queued as dropped. Only while it is wired, and has no reader.
void tl_link_drop_queue(struct tl_link *link);
// Backpressure: whether a full queue makes the writer wait.
void tl_link_hold_writer(struct tl_link *link, bool hold);

// sent = received + dropped + queued.
struct tl_link_counts {
    uint64_t sent, received, dropped, queued;
    uint64_t lost; // the part of `dropped` that never reached the ring
};

struct tl_link_counts tl_link_count(const struct tl_link *link);
