// This folder is the data path: lock-free structures in shared memory (memory.h), valid after every single store.
// writer.h and reader.h move bags through a ring, link.h counts them, and wake.h wakes whoever waits. Pixels are
// zero-copy: they stay in pool.h, where holder.h and holds.h keep references to them.
//
// A ring has one writer and any number of readers, and works like a seqlock. The bags from `tail` up to `head` are
// whole. To reuse memory the writer advances `tail`, fences, overwrites, and publishes `head`. A reader copies, fences,
// and trusts its copy only if `tail` has not passed it. With locks, a dead or stalled reader would hold up the writer.
//
// The bytes lie in an arena that doubles when a link would otherwise lose a bag, and shrinks again. The arena of size
// 2^k is at offset 2^k, so one mapping serves for good, and bags in an outgrown arena stay where they are.
#pragma once

#include <tatolab/bag.h>
#include <tatolab/error.h>

#include "base/address.h"
#include "shm/atomic.h"
#include "shm/memory.h"

#define TL_RING_MAX_CAPACITY 65536u
#define TL_REMOTE_MAX_CAPACITY 1024u
// Every ring has room for this, so any output can be recorded. At 100,000 bags a second it lasts 80 ms, which is longer
// than the system keeps a process from a core.
#define TL_RECORDER_CAPACITY 8000u
#define TL_BAG_MAX_FRAMES 16

#define TL_ARENA_MIN_ORDER 18
#define TL_ARENA_MAX_ORDER 28

// A change to this or any other layout in shared memory needs a new TL_PROTOCOL.
struct tl_ring_header {
    uint64_t number; // unique in its runtime, which sets it
    uint32_t entry_count;
    _Atomic uint32_t attached;   // taps that count as readers, and 1 for a replay; set by the runtime
    _Atomic uint8_t is_numbered; // even while unread, for other machines; set by the runtime

    // Apart, so that a reader with a backlog can check the tail without taking the head's line from the writer.
    alignas(TL_CACHE_LINE) _Atomic uint64_t head;
    _Atomic uint64_t lost; // bags that were meant for this ring, and never reached it
    alignas(TL_CACHE_LINE) _Atomic uint64_t tail;

    alignas(TL_CACHE_LINE) _Atomic uint32_t waits; // changes when the writer starts to wait for a lossless reader
    _Atomic uint64_t refused;

    // For the next bridge, when one dies: the other machine's ring that this one follows, or 0, and what to add to
    // `head` + `lost` to get its place there.
    _Atomic uint64_t origin, origin_base;
};

struct tl_ring_entry {
    _Atomic uint64_t position; // bytes written before this bag; its surface IDs come first, then its map
    _Atomic int64_t written_ns;
    _Atomic int64_t timestamp_ns;
    _Atomic uint32_t size;
    _Atomic uint8_t order;
    _Atomic uint8_t frame_count;
    _Atomic uint8_t has_lost; // see tl_ring_lost_before
};

// One hop of a trace: how a bag came to be written. Its parent is the last bag that the writing call had read.
struct tl_span {
    int64_t queued_ns;    // when the parent was written; with no parent, when the call began
    int64_t began_ns;     // when the parent was read, plus any wait for a lossless reader since
    uint64_t parent_ring; // that ring's number, or 0 for no parent
    uint64_t parent_sequence;
};

// A ring keeps fewer spans than entries, since only a recorder's queue needs so many of those.
#define TL_ENTRIES_PER_SPAN 4

// One mapping. Threads may share it.
struct tl_ring {
    struct tl_ring_header *header;
    struct tl_ring_entry *entries;
    struct tl_span *spans;
    _Atomic uint64_t *losses;
    unsigned char *arenas;
    uint32_t entry_count; // checked once, and never read from shared memory again
    int fd;               // for giving memory back, if it was made or mapped for writing
    bool owns_fd;
    uint64_t number;
};

// How many entries a ring needs for links of up to `capacity`.
uint32_t tl_ring_entries_for(uint32_t capacity);

// Makes a ring and maps it. Returns its descriptor, or -1.
int tl_ring_create(struct tl_ring *ring, uint32_t entry_count, struct tl_error *err);
// Borrows `fd` for the call.
int tl_ring_map(struct tl_ring *ring, int fd, bool writable, struct tl_error *err);
// Accepts a zeroed ring.
void tl_ring_unmap(struct tl_ring *ring);

static inline struct tl_ring_entry *tl_ring_entry(const struct tl_ring *ring, uint64_t sequence)
{
    return &ring->entries[sequence & (ring->entry_count - 1)];
}

// The header's `lost` as of a bag whose entry `has_lost`. Kept apart, so that other rings never touch that memory.
static inline _Atomic uint64_t *tl_ring_lost_before(const struct tl_ring *ring, uint64_t sequence)
{
    return &ring->losses[sequence & (ring->entry_count - 1)];
}

static inline struct tl_span *tl_ring_span(const struct tl_ring *ring, uint64_t sequence)
{
    return &ring->spans[sequence & (ring->entry_count / TL_ENTRIES_PER_SPAN - 1)];
}

// The sequence number that the next bag will get.
static inline uint64_t tl_ring_head(const struct tl_ring *ring)
{
    // Pairs with the release in the writer: whoever sees this head sees the bags before it.
    return tl_load(&ring->header->head, acquire);
}

static inline uint64_t tl_ring_tail(const struct tl_ring *ring)
{
    return tl_load(&ring->header->tail, acquire);
}

static inline uint64_t tl_ring_lost(const struct tl_ring *ring)
{
    return tl_load(&ring->header->lost, acquire);
}

// What travels beside a bag's map.
struct tl_ring_bag {
    int64_t written_ns;
    uint64_t lost; // by the ring, before this bag
    size_t size;   // of the whole map
    size_t frame_count;
    tl_surface frames[TL_BAG_MAX_FRAMES];
};

// Copies up to `limit` bytes of a bag that is before the head, and sets its timestamp. False when it has been
// overwritten, makes no sense, or memory ran out. Writes nothing to the ring.
bool tl_ring_copy(const struct tl_ring *ring, uint64_t sequence, size_t limit, struct tl_bag *bag,
                  struct tl_ring_bag *about);

// Copies a bag's span, and when it was written. They outlast its bytes. False when it is unwritten or overwritten.
bool tl_ring_copy_span(const struct tl_ring *ring, uint64_t sequence, struct tl_span *span, int64_t *written_ns);

// Starts to load the first bytes of a bag that is before the head, and the entry of the fourth after it.
void tl_ring_prefetch_bag(const struct tl_ring *ring, uint64_t sequence);

// For the writer: puts bytes at `position` in the arena of that order, round its end if need be.
void tl_ring_put(const struct tl_ring *ring, unsigned order, uint64_t position, const void *data, size_t size);
// For the writer, before it publishes that bag.
static inline void tl_ring_put_span(const struct tl_ring *ring, uint64_t sequence, const struct tl_span *span)
{
    tl_copy_racily(tl_ring_span(ring, sequence), span, sizeof *span);
}
// For the writer: starts to take back from the readers' caches the lines that a next bag of `size` will go in.
static inline void tl_ring_prefetch(const struct tl_ring *ring, uint64_t sequence, unsigned order, uint64_t position,
                                    uint64_t size)
{
    uint64_t room = UINT64_C(1) << order;
    __builtin_prefetch(tl_ring_entry(ring, sequence + 2), 1);
    for (uint64_t at = 0; at < size && at < 4 * (uint64_t)TL_CACHE_LINE; at += TL_CACHE_LINE)
        __builtin_prefetch(ring->arenas + room + ((position + at) & (room - 1)), 1);
}
// For the writer: gives back the memory of the arena of that order.
void tl_ring_punch(const struct tl_ring *ring, unsigned order);
