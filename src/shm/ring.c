#include "shm/ring.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/bag.h"
#include "base/util.h"

#define ENTRIES_AT (4 * TL_KIB)
#define SPANS_AT (5 * TL_MIB)
#define LOSSES_AT (6 * TL_MIB)
#define ARENAS_AT (8 * TL_MIB)
#define RING_SIZE (ARENAS_AT + ((size_t)2 << TL_ARENA_MAX_ORDER))
#define MAX_ENTRIES (2 * TL_RING_MAX_CAPACITY)

_Static_assert(ENTRIES_AT + sizeof(struct tl_ring_entry) * (size_t)MAX_ENTRIES <= SPANS_AT, "the entries must fit");
_Static_assert(SPANS_AT + sizeof(struct tl_span) * (MAX_ENTRIES / TL_ENTRIES_PER_SPAN) <= LOSSES_AT,
               "so must the spans");
_Static_assert(LOSSES_AT + sizeof(uint64_t) * (size_t)MAX_ENTRIES <= ARENAS_AT, "the losses must fit");

// More than the capacity, so that making room for a bag never takes one that a link has queued.
uint32_t tl_ring_entries_for(uint32_t capacity)
{
    uint32_t count = 1;
    while (count <= TL_MAX(capacity, TL_RECORDER_CAPACITY))
        count *= 2;
    return count;
}

static void lay_out(struct tl_ring *ring, unsigned char *memory, uint32_t entry_count)
{
    *ring = (struct tl_ring){(void *)memory,
                             (void *)(memory + ENTRIES_AT),
                             (void *)(memory + SPANS_AT),
                             (void *)(memory + LOSSES_AT),
                             memory + ARENAS_AT,
                             entry_count};
}

int tl_ring_create(struct tl_ring *ring, uint32_t entry_count, struct tl_error *err)
{
    int fd = -1;
    unsigned char *memory = tl_memory_new("tatolab-ring", RING_SIZE, &fd, err);
    if (!memory)
        return -1;
    lay_out(ring, memory, entry_count);
    ring->header->entry_count = entry_count;
    return ring->fd = fd;
}

int tl_ring_map(struct tl_ring *ring, int fd, bool writable, struct tl_error *err)
{
    struct tl_ring_header *header = tl_memory_map(fd, 0, RING_SIZE, writable, err);
    if (!header)
        return -1;
    uint32_t count = header->entry_count;
    lay_out(ring, (unsigned char *)header, count);
    ring->number = header->number;
    ring->fd = writable ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    ring->owns_fd = ring->fd >= 0;
    if (writable && !ring->owns_fd)
        tl_fail_errno(err, "cannot keep the output's shared memory open");
    else if (count < TL_ENTRIES_PER_SPAN || count > MAX_ENTRIES || (count & (count - 1)) != 0)
        tl_fail(err, "the output's shared memory has been overwritten: restart its stream");
    else
        return 0;
    tl_ring_unmap(ring);
    return -1;
}

void tl_ring_unmap(struct tl_ring *ring)
{
    tl_memory_unmap(ring->header, RING_SIZE);
    if (ring->owns_fd)
        close(ring->fd);
    *ring = (struct tl_ring){0};
}

void tl_ring_put(const struct tl_ring *ring, unsigned order, uint64_t position, const void *data, size_t size)
{
    size_t room = (size_t)1 << order, at = position & (room - 1), first = TL_MIN(size, room - at);
    tl_copy_racily(ring->arenas + room + at, data, first);
    if (first < size)
        tl_copy_racily(ring->arenas + room, (const char *)data + first, size - first);
}

static void get(const struct tl_ring *ring, unsigned order, uint64_t position, void *data, size_t size)
{
    size_t room = (size_t)1 << order, at = position & (room - 1), first = TL_MIN(size, room - at);
    tl_copy_racily(data, ring->arenas + room + at, first);
    if (first < size)
        tl_copy_racily((char *)data + first, ring->arenas + room, size - first);
}

bool tl_ring_copy(const struct tl_ring *ring, uint64_t sequence, size_t limit, struct tl_bag *bag,
                  struct tl_ring_bag *about)
{
    const struct tl_ring_entry *entry = tl_ring_entry(ring, sequence);
    uint64_t position = tl_load(&entry->position, relaxed);
    unsigned order = tl_load(&entry->order, relaxed);
    about->size = tl_load(&entry->size, relaxed);
    about->frame_count = tl_load(&entry->frame_count, relaxed);
    about->written_ns = tl_load(&entry->written_ns, relaxed);
    about->lost = tl_load(&entry->has_lost, relaxed) ? tl_load(tl_ring_lost_before(ring, sequence), relaxed) : 0;
    bag->timestamp_ns = tl_load(&entry->timestamp_ns, relaxed);

    size_t frames_size = about->frame_count * sizeof(tl_surface), size = TL_MIN(about->size, limit);
    if (order < TL_ARENA_MIN_ORDER || order > TL_ARENA_MAX_ORDER || about->frame_count > TL_BAG_MAX_FRAMES ||
        about->size > TL_BAG_MAX_SIZE || about->size > (size_t)1 << order || !tl_bag_reserve(bag, size))
        return false;
    get(ring, order, position, about->frames, frames_size);
    get(ring, order, position + frames_size, bag->data, size);
    bag->size = size;
    bag->overflowed = false;

    // Pairs with the fence in the writer: if any byte above was overwritten, the tail that came first shows here.
    tl_fence(acquire);
    return !tl_before(sequence, tl_load(&ring->header->tail, relaxed));
}

bool tl_ring_copy_span(const struct tl_ring *ring, uint64_t sequence, struct tl_span *span, int64_t *written_ns)
{
    if (!tl_before(sequence, tl_ring_head(ring)))
        return false;
    tl_copy_racily(span, tl_ring_span(ring, sequence), sizeof *span);
    *written_ns = tl_load(&tl_ring_entry(ring, sequence)->written_ns, relaxed);
    // Pairs with the fence that follows each bag: if a later span has overwritten this one, the head before it shows.
    tl_fence(acquire);
    return tl_load(&ring->header->head, relaxed) - sequence < ring->entry_count / TL_ENTRIES_PER_SPAN;
}

void tl_ring_prefetch_bag(const struct tl_ring *ring, uint64_t sequence)
{
    const struct tl_ring_entry *entry = tl_ring_entry(ring, sequence);
    unsigned order = tl_load(&entry->order, relaxed);
    if (order > TL_ARENA_MAX_ORDER)
        return;
    uint64_t room = UINT64_C(1) << order, position = tl_load(&entry->position, relaxed);
    __builtin_prefetch(tl_ring_entry(ring, sequence + 4));
    __builtin_prefetch(ring->arenas + room + (position & (room - 1)));
    __builtin_prefetch(ring->arenas + room + ((position + TL_CACHE_LINE) & (room - 1)));
}

void tl_ring_punch(const struct tl_ring *ring, unsigned order)
{
    // Not MADV_REMOVE, which QEMU passes over.
    off_t size = (off_t)1 << order;
    fallocate(ring->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)ARENAS_AT + size, size);
}
