#include "shm/writer.h"

// An arena has room for this many bags of the current size, up to a point, so that a tap has time to copy one.
#define BAGS_PER_ARENA 8
#define ROOMY_ORDER 26
// Readers check the tail for every bag. It moves in strides, so that its line mostly stays in their caches.
#define TAIL_STRIDE 64
#define BAGS_FOR_A_STRIDE (UINT64_C(8) * TAIL_STRIDE)
// Less than any reader takes over a bag.
#define PAUSE_PER_QUEUED_BAG_NS 10
#define LONGEST_PAUSE_NS (10 * TL_MICROSECOND)

// Whole cache lines, so that writing a bag does not disturb a reader of the one before.
static uint64_t footprint(size_t size, size_t frame_count)
{
    return (frame_count * sizeof(tl_surface) + size + TL_CACHE_LINE - 1) & ~(uint64_t)(TL_CACHE_LINE - 1);
}

static void hold_for(struct tl_writer *writer, uint64_t sequence, tl_surface surface)
{
    struct tl_frame *frame = tl_holder_hold(&writer->holder, surface, NULL);
    if (frame)
        tl_holds_add(&writer->holds, sequence, frame);
}

static void leave_arena(struct tl_writer *writer, unsigned order, uint64_t head)
{
    writer->left_arenas |= UINT32_C(1) << order;
    writer->left_at[order] = head;
}

// Any order is safe at any time: every bag stays within its arena's size of the newest, or the tail passes it.
static void change_arena(struct tl_writer *writer, unsigned order)
{
    leave_arena(writer, writer->order, writer->head);
    writer->order = order;
    writer->left_arenas &= ~(UINT32_C(1) << order);
}

static void give_back_arenas(struct tl_writer *writer)
{
    for (uint32_t left = writer->left_arenas; left; left &= left - 1) {
        unsigned order = (unsigned)__builtin_ctz(left);
        if (tl_before(writer->tail, writer->left_at[order]))
            continue;
        tl_ring_punch(writer->ring, order);
        writer->left_arenas &= ~(UINT32_C(1) << order);
    }
}

// The ring's bits are still set for the bags that are queued, and perhaps for one that was never published.
static void recover_frames(struct tl_writer *writer)
{
    struct tl_bag none = {0};
    struct tl_ring_bag about;
    for (uint64_t sequence = writer->tail; sequence != writer->head; sequence++)
        if (tl_ring_copy(writer->ring, sequence, 0, &none, &about))
            for (size_t i = 0; i < about.frame_count; i++)
                hold_for(writer, sequence, about.frames[i]);

    struct tl_holder *holder = &writer->holder;
    for (uint32_t slot = 0, used = tl_pool_used(holder->pool); slot < used; slot++)
        if (!holder->by_slot[slot] || !holder->by_slot[slot]->references)
            tl_pool_release(holder->pool, holder->number, slot);
}

static void recover_place(struct tl_writer *writer)
{
    const struct tl_ring *ring = writer->ring;
    writer->head = tl_ring_head(ring);
    writer->tail = tl_ring_tail(ring);
    writer->lost = tl_ring_lost(ring);
    writer->order = writer->wanted_order = TL_ARENA_MIN_ORDER;

    const struct tl_ring_entry *last = tl_ring_entry(ring, writer->head - 1);
    unsigned order = tl_load(&last->order, relaxed);
    if (writer->head - writer->tail - 1 < ring->entry_count && order >= TL_ARENA_MIN_ORDER &&
        order <= TL_ARENA_MAX_ORDER) {
        writer->order = order;
        writer->position = tl_load(&last->position, relaxed) +
                           footprint(tl_load(&last->size, relaxed), tl_load(&last->frame_count, relaxed));
    } else {
        writer->tail = writer->head;
        tl_store(&ring->header->tail, writer->tail, release);
    }
    for (order = TL_ARENA_MIN_ORDER; order <= TL_ARENA_MAX_ORDER; order++)
        leave_arena(writer, order, writer->tail);
    for (uint64_t sequence = writer->tail; sequence != writer->head; sequence++) {
        order = tl_load(&tl_ring_entry(ring, sequence)->order, relaxed);
        if (order >= TL_ARENA_MIN_ORDER && order <= TL_ARENA_MAX_ORDER)
            leave_arena(writer, order, sequence + 1);
    }
    change_arena(writer, writer->order);
    give_back_arenas(writer);
    writer->floor = writer->ceiling = writer->tail;
}

int tl_writer_open(struct tl_writer *writer, const struct tl_ring *ring, struct tl_pool *pool, uint32_t holder,
                   struct tl_error *err)
{
    *writer = (struct tl_writer){.ring = ring};
    if (tl_holder_init(&writer->holder, pool, holder, err) < 0)
        return -1;
    recover_place(writer);
    recover_frames(writer);
    return 0;
}

void tl_writer_close(struct tl_writer *writer)
{
    tl_holds_free(&writer->holds);
    tl_holder_free(&writer->holder);
}

void tl_writer_add_link(struct tl_writer *writer, struct tl_writer_link *link)
{
    link->next = NULL;
    TL_APPEND(writer->links, link);
    writer->floor = writer->ceiling = writer->tail;
    // For bags that were written before this process knew of the link.
    tl_fence(seq_cst);
    if (writer->head != link->wiring.base + tl_link_position(link->page))
        tl_wake(&link->waker);
}

void tl_writer_remove_link(struct tl_writer *writer, struct tl_writer_link *link)
{
    TL_REMOVE(writer->links, link);
}

// Whether a bag is queued on any link.
static bool is_needed(struct tl_writer *writer, uint64_t sequence)
{
    if (tl_before(sequence, writer->floor))
        return false;
    writer->floor = writer->head;
    TL_EACH(link, writer->links) {
        uint64_t cursor = tl_later(link->wiring.base + tl_link_position(link->page), link->wiring.start);
        writer->floor = tl_earlier(writer->floor, tl_later(cursor, writer->head - link->wiring.capacity));
    }
    return !tl_before(sequence, writer->floor);
}

// The page outlives a wiring, and a writer learns late that its own has ended.
static bool holds_writer(const struct tl_writer_link *link)
{
    // Pairs with the release in tl_link_hold_writer: a hold for the next wiring comes with that wiring's number.
    return tl_load(&link->page->holds_writer, acquire) && tl_load(&link->page->wiring, relaxed) == link->wiring.number;
}

// Finds a lossless link that is full, or that would lose a bag if the tail moved to `tail`.
static bool find_obstacle(struct tl_writer *writer, uint64_t tail, struct tl_obstacle *obstacle)
{
    uint64_t ceiling = writer->head + TL_RING_MAX_CAPACITY;
    TL_EACH(link, writer->links) {
        if (!link->wiring.lossless)
            continue;
        uint64_t position = tl_link_position(link->page);
        uint64_t next = tl_later(tl_later(link->wiring.base + position, link->wiring.start), writer->tail);
        bool in_the_way = !tl_before(writer->head, next + link->wiring.capacity) || tl_before(next, tail);
        if (in_the_way && holds_writer(link)) {
            *obstacle = (struct tl_obstacle){link, position};
            return true;
        }
        ceiling = tl_earlier(ceiling, next + link->wiring.capacity);
    }
    writer->ceiling = ceiling;
    return false;
}

// Gives up the bags before `tail`, unless a lossless link still has one of them queued.
static bool advance_tail(struct tl_writer *writer, uint64_t tail, struct tl_obstacle *obstacle)
{
    if (!tl_before(writer->tail, tail))
        return true;
    if (is_needed(writer, tail - 1) && find_obstacle(writer, tail, obstacle))
        return false;
    writer->tail = tail;
    // Released, so that whoever sees this tail sees a head that is no older.
    tl_store(&writer->ring->header->tail, tail, release);
    // Pairs with the fence in tl_ring_copy: the tail goes out before any byte that overwrites those bags.
    tl_fence(release);
    TL_STEP();
    return true;
}

static bool make_room_for_frames(struct tl_writer *writer, const struct tl_outgoing_bag *bag,
                                 struct tl_obstacle *obstacle)
{
    while (writer->holds.count) {
        size_t frames = 0, bytes = 0;
        for (size_t i = 0; i < bag->frame_count; i++) {
            bool is_new = !tl_holder_find(&writer->holder, bag->frames[i]->surface);
            frames += is_new;
            bytes += is_new ? bag->frames[i]->size : 0;
        }
        if (tl_holder_has_room(&writer->holder, frames, bytes))
            break;
        if (!advance_tail(writer, tl_holds_oldest(&writer->holds) + 1, obstacle))
            return false;
        tl_holds_pop(&writer->holds);
    }
    return true;
}

static bool make_room_for_bytes(struct tl_writer *writer, uint64_t size, struct tl_obstacle *obstacle)
{
    while (writer->wanted_order < ROOMY_ORDER && size * BAGS_PER_ARENA > UINT64_C(1) << writer->wanted_order)
        if (++writer->wanted_order > writer->order)
            change_arena(writer, writer->wanted_order);

    uint64_t tail = writer->tail, end = writer->position + size;
    tail += writer->head - tail == writer->ring->entry_count;
    // Positions run on from one arena to the next, so one rule covers the outgrown ones too.
    while (tail != writer->head &&
           end - tl_load(&tl_ring_entry(writer->ring, tail)->position, relaxed) > UINT64_C(1) << writer->order) {
        if (writer->order < TL_ARENA_MAX_ORDER && is_needed(writer, tail))
            change_arena(writer, writer->wanted_order = writer->order + 1);
        else
            tail++;
    }
    if (tail != writer->tail && writer->head - tail >= BAGS_FOR_A_STRIDE && !is_needed(writer, tail + TAIL_STRIDE - 1))
        tail += TAIL_STRIDE;
    return advance_tail(writer, tail, obstacle);
}

static void publish(struct tl_writer *writer, const struct tl_outgoing_bag *bag)
{
    const struct tl_ring *ring = writer->ring;
    uint64_t at = writer->position;
    for (size_t i = 0; i < bag->frame_count; i++, at += sizeof(tl_surface)) {
        hold_for(writer, writer->head, bag->frames[i]->surface);
        tl_ring_put(ring, writer->order, at, &bag->frames[i]->surface, sizeof(tl_surface));
    }
    tl_ring_put(ring, writer->order, at, bag->data, bag->size);
    TL_STEP();

    struct tl_ring_entry *entry = tl_ring_entry(ring, writer->head);
    tl_store(&entry->position, writer->position, relaxed);
    tl_store(&entry->written_ns, bag->now_ns, relaxed);
    tl_store(&entry->timestamp_ns, bag->timestamp_ns, relaxed);
    TL_STEP();
    tl_store(&entry->size, (uint32_t)bag->size, relaxed);
    tl_store(&entry->order, (uint8_t)writer->order, relaxed);
    tl_store(&entry->frame_count, (uint8_t)bag->frame_count, relaxed);
    tl_store(&entry->has_lost, writer->lost != 0, relaxed);
    if (writer->lost)
        tl_store(tl_ring_lost_before(ring, writer->head), writer->lost, relaxed);
    TL_STEP();
    // Pairs with the acquire in tl_ring_head. A writer killed before this line has sent nothing.
    tl_store(&ring->header->head, ++writer->head, release);
    TL_STEP();
}

// Gives back what no link needs. It comes after the wake-ups, to keep it out of a bag's latency.
static void tidy(struct tl_writer *writer)
{
    struct tl_holds *holds = &writer->holds;
    while (holds->count && (tl_before(tl_holds_oldest(holds), writer->tail) ||
                            (holds->bags > TL_BAGS_KEPT_FOR_TAPS && !is_needed(writer, tl_holds_oldest(holds)))))
        tl_holds_pop(holds);
    if (writer->left_arenas)
        give_back_arenas(writer);
}

void tl_writer_trim(struct tl_writer *writer)
{
    if (writer->wanted_order < writer->order)
        change_arena(writer, writer->wanted_order);
    writer->wanted_order = TL_ARENA_MIN_ORDER;
    // An arena's last bags would keep all of it until more are written, which may be never.
    for (unsigned order = writer->order + 1; order <= TL_ARENA_MAX_ORDER; order++) {
        uint64_t end = writer->left_at[order];
        if (writer->left_arenas >> order & 1 && !is_needed(writer, end - 1))
            advance_tail(writer, end, &(struct tl_obstacle){0});
    }
    tidy(writer);
}

bool tl_writer_write(struct tl_writer *writer, const struct tl_outgoing_bag *bag, struct tl_obstacle *obstacle)
{
    uint64_t size = footprint(bag->size, bag->frame_count);
    if (!tl_before(writer->head, writer->ceiling) && find_obstacle(writer, writer->tail, obstacle))
        return false;
    if ((bag->frame_count && !make_room_for_frames(writer, bag, obstacle)) ||
        !make_room_for_bytes(writer, size, obstacle))
        return false;
    if (TL_OBSERVES)
        tl_ring_put_span(writer->ring, writer->head,
                         bag->span ? bag->span : &(struct tl_span){bag->now_ns, bag->now_ns});
    publish(writer, bag);
    writer->position += size;

    // Pairs with the fence in tl_sleep_begin.
    tl_fence(seq_cst);
    TL_EACH(link, writer->links)
        tl_wake(&link->waker);
    tidy(writer);
    tl_ring_prefetch(writer->ring, writer->head, writer->order, writer->position, size);
    return true;
}

void tl_writer_count_lost(struct tl_writer *writer, uint64_t count)
{
    // Pairs with the acquire in tl_ring_lost: whoever sees this count sees the head that came before it.
    tl_store(&writer->ring->header->lost, writer->lost += count, release);
    TL_STEP();
}

static bool has_moved(void *argument)
{
    const struct tl_obstacle *obstacle = argument;
    return tl_link_position(obstacle->link->page) != obstacle->position || !holds_writer(obstacle->link);
}

void tl_writer_wait(const struct tl_ring *ring, struct tl_obstacle *obstacle)
{
    static _Thread_local struct tl_spinner spinner;
    // Each look takes the counters' line from the reader, so a long queue is first left to it for a moment.
    if (tl_spinner_will_spin(&spinner))
        tl_spin_for(TL_MIN(obstacle->link->wiring.capacity * (int64_t)PAUSE_PER_QUEUED_BAG_NS, LONGEST_PAUSE_NS));
    if (tl_spin(&spinner, has_moved, obstacle))
        return;

    int64_t start = tl_now_ns();
    const _Atomic uint32_t *word = &obstacle->link->page->turn;
    uint32_t turn = atomic_load(word);
    atomic_fetch_add(&ring->header->waits, 1);
    // Pairs with the fence in the reader: either it sees this wait, or its progress shows below.
    tl_fence(seq_cst);
    if (!has_moved(obstacle))
        tl_futex_wait(word, turn);
    tl_spinner_slept(&spinner, tl_now_ns() - start);
}
