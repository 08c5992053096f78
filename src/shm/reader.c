#include "shm/reader.h"

#include "shm/wake.h"

// With a backlog, it fetches a later bag from the writer's cache while this one is handled.
#define READ_AHEAD 8

static uint64_t count_between(uint64_t from, uint64_t to)
{
    return tl_before(to, from) ? 0 : to - from;
}

// `end` is a head that was read before this call.
static inline struct tl_backlog backlog_until(const struct tl_reader *reader, uint64_t tail, uint64_t end)
{
    const struct tl_wiring *wiring = &reader->wiring;
    uint64_t cursor = wiring->base + tl_link_position(reader->page);
    // After the head: see tl_link_cut and tl_link_wire.
    uint64_t limit = tl_load(&reader->page->limit, acquire);
    if (tl_load(&reader->page->wiring, relaxed) != wiring->number)
        end = cursor;
    else if (limit < end - wiring->base)
        end = wiring->base + limit;

    end = tl_later(end, cursor);
    // By distances from the end, not by order: a scribbled tail may be half the circle away, and must not move the
    // cursor back.
    uint64_t unread = TL_MIN(end - cursor, (uint64_t)wiring->capacity);
    uint64_t whole = TL_MIN(count_between(tail, end), count_between(wiring->start, end));
    uint64_t queued = TL_MIN(unread, whole);
    return (struct tl_backlog){.first = end - queued, .queued = queued, .sent = end - wiring->base};
}

struct tl_backlog tl_reader_backlog(const struct tl_reader *reader)
{
    uint64_t tail = tl_ring_tail(reader->ring);
    return backlog_until(reader, tail, tl_ring_head(reader->ring));
}

uint64_t tl_reader_lost(const struct tl_reader *reader)
{
    const struct tl_link_page *page = reader->page;
    // The ring first, as for the head: a count that was read while the link was still open is the link's.
    uint64_t lost = reader->ring->header ? tl_ring_lost(reader->ring) - reader->wiring.lost_base : 0;
    bool is_open = reader->ring->header && tl_load(&page->limit, acquire) == UINT64_MAX &&
                   tl_load(&page->wiring, relaxed) == reader->wiring.number;
    return is_open ? lost : TL_MAX(tl_load(&page->lost, relaxed), reader->lost_before);
}

// While the writer waits for this reader, no later bag can push out an earlier one. So the head that it last saw will
// do until it has caught up with that, and the writer keeps the head's cache line meanwhile.
static struct tl_backlog next_backlog(struct tl_reader *reader)
{
    uint64_t tail = tl_ring_tail(reader->ring);
    bool was_holding = reader->holds_writer;
    reader->holds_writer = tl_load(&reader->page->holds_writer, acquire);
    if (reader->left && was_holding && reader->holds_writer) {
        struct tl_backlog known = backlog_until(reader, tail, reader->head_seen);
        if (known.queued)
            return known;
    }
    reader->head_seen = tl_ring_head(reader->ring);
    return backlog_until(reader, tail, reader->head_seen);
}

// Moves the cursor on, by one store.
static void commit(struct tl_reader *reader, _Atomic uint64_t *counter, uint64_t amount)
{
    // Pairs with the acquires in tl_link_position.
    tl_store(counter, tl_load(counter, relaxed) + amount, release);
    TL_STEP();
    if (!reader->wiring.lossless)
        return;
    // Pairs with the fence in tl_writer_wait.
    tl_fence(seq_cst);
    uint32_t waits = tl_load(&reader->ring->header->waits, acquire);
    if (waits != reader->waits_answered) {
        reader->waits_answered = waits;
        tl_futex_advance(&reader->page->turn);
    }
}

void tl_reader_catch_up(struct tl_reader *reader, struct tl_backlog backlog)
{
    uint64_t lost = backlog.first - reader->wiring.base - tl_link_position(reader->page);
    if (lost)
        commit(reader, &reader->page->skipped, lost);
}

void tl_held_frames_release(struct tl_held_frames *frames)
{
    while (frames->count)
        tl_holder_release(frames->items[--frames->count]);
}

// Fails when the writer has let the bag go, and one of its frames is recycled.
static bool hold_all(struct tl_holder *holder, const struct tl_ring_bag *about, struct tl_held_frames *frames)
{
    for (size_t i = 0; i < about->frame_count; i++) {
        struct tl_frame *frame = tl_holder_hold(holder, about->frames[i], NULL);
        if (!frame) {
            tl_held_frames_release(frames);
            return false;
        }
        frames->items[frames->count++] = frame;
    }
    return true;
}

enum tl_read_result tl_reader_next(struct tl_reader *reader, struct tl_holder *holder, struct tl_bag *bag,
                                   struct tl_held_frames *frames)
{
    struct tl_link_page *page = reader->page;
    struct tl_ring_bag about;
    struct tl_backlog backlog;
    frames->count = 0;
    for (;;) {
        backlog = next_backlog(reader);
        tl_reader_catch_up(reader, backlog);
        reader->left = backlog.queued - (backlog.queued > 0);
        if (!backlog.queued)
            return TL_READ_NOTHING;
        if (tl_ring_copy(reader->ring, backlog.first, SIZE_MAX, bag, &about) && hold_all(holder, &about, frames))
            break;
        commit(reader, &page->skipped, 1);
    }
    while (frames->count && reader->spare && reader->spare->count && !tl_holder_has_room(holder, 0, 0))
        tl_holds_pop(reader->spare);
    if (frames->count && !tl_holder_has_room(holder, 0, 0)) {
        tl_held_frames_release(frames);
        commit(reader, &page->skipped, 1);
        return TL_READ_OVER_LIMIT;
    }
    TL_STEP();
    if (reader->left > READ_AHEAD)
        tl_ring_prefetch_bag(reader->ring, reader->head_seen - reader->left + READ_AHEAD / 2);
    reader->lost_before = about.lost - reader->wiring.lost_base;
    int64_t now = reader->now_ns ? TL_MAX(reader->now_ns, about.written_ns) : tl_now_ns();
    if (TL_OBSERVES)
        reader->span = (struct tl_span){about.written_ns, now, reader->ring->number, backlog.first};
    // Before the count, whose release publishes it and whose cache line it shares.
    tl_store(&page->capture_age_ns, (int64_t)((uint64_t)now - (uint64_t)bag->timestamp_ns), relaxed);
    commit(reader, &page->received, 1);
    tl_histogram_add(&page->latency, now, (int64_t)((uint64_t)now - (uint64_t)about.written_ns));
    return TL_READ_BAG;
}
