#include "shm/link.h"

#include "shm/wake.h"

void tl_link_wire(struct tl_link *link, const struct tl_ring *ring)
{
    uint64_t sent = link->end - link->wiring.base;
    link->ring = ring;
    // Before the head, so that no bag of this wiring has a smaller count.
    link->wiring.lost_base = tl_ring_lost(ring) - link->lost;
    link->wiring.start = tl_ring_head(ring);
    link->wiring.base = link->wiring.start - sent;
    tl_store(&link->page->wiring, ++link->wiring.number, relaxed);
    // Pairs with the acquire in the reader: one that still has the old wiring cannot take this limit for its own.
    tl_store(&link->page->limit, UINT64_MAX, release);
}

void tl_link_cut(struct tl_link *link)
{
    // Closed before the head is read, so a reader that found it open saw no later head than this.
    tl_store(&link->page->limit, 0, relaxed);
    tl_fence(seq_cst);
    link->end = tl_ring_head(link->ring);
    link->lost = tl_ring_lost(link->ring) - link->wiring.lost_base;
    link->ring = NULL;
    tl_store(&link->page->lost, link->lost, relaxed);
    tl_store(&link->page->limit, link->end - link->wiring.base, release);
    tl_link_hold_writer(link, false);
}

void tl_link_drop_queue(struct tl_link *link)
{
    uint64_t sent = tl_ring_head(link->ring) - link->wiring.base;
    tl_store(&link->page->skipped, sent - tl_load(&link->page->received, acquire), release);
    tl_futex_advance(&link->page->turn);
}

void tl_link_hold_writer(struct tl_link *link, bool hold)
{
    if (!link->wiring.lossless)
        return;
    tl_store(&link->page->holds_writer, hold, release);
    tl_futex_advance(&link->page->turn);
}

struct tl_link_counts tl_link_count(const struct tl_link *link)
{
    // In this order, so that a bag which moves on meanwhile is never taken for a dropped one.
    const struct tl_wiring *wiring = &link->wiring;
    uint64_t tail = link->ring ? tl_later(tl_ring_tail(link->ring), wiring->start) : wiring->start;
    uint64_t head = link->ring ? tl_ring_head(link->ring) : link->end;
    uint64_t received = tl_load(&link->page->received, acquire);
    uint64_t cursor = wiring->base + received + tl_load(&link->page->skipped, acquire);

    head = tl_later(head, cursor);
    uint64_t first = tl_earlier(tl_later(tl_later(cursor, tail), head - wiring->capacity), head);
    uint64_t lost = link->ring ? tl_ring_lost(link->ring) - wiring->lost_base : link->lost;
    struct tl_link_counts counts = {
        .sent = head - wiring->base + lost, .received = received, .queued = head - first, .lost = lost};
    counts.dropped = counts.sent - counts.received - counts.queued;
    return counts;
}
