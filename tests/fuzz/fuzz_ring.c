// Shared memory that a node has scribbled on: a ring, its link's page and the pool's table. The input is a list of
// steps. Until the first scribble every bag has to be right. After it, everyone has to stay in bounds and return, and
// a new writer with a new link has to work.
#include <unistd.h>

#include "base/bag.h"
#include "shm/reader.h"
#include "shm/writer.h"
#include "support/fuzz.h"

#define MOST_STEPS 200
#define MOST_BYTES (80 * TL_KIB)

enum {
    RING_HOLDER = 1,
    PRODUCER_HOLDER,
    READER_HOLDER,
    SWEEPER_HOLDER
};

struct world {
    struct input input;
    struct tl_pool pool;
    struct tl_ring ring;
    struct tl_link_page page;
    struct tl_link link;
    _Atomic uint32_t sleeps;

    struct tl_writer writer;
    struct tl_writer_link writer_link;
    struct tl_holder producer, consumer;
    struct tl_reader reader;
    struct tl_bag bag;
    int64_t written, last_read; // a bag's timestamp is its number
    bool is_scribbled;
};

static const uint8_t *bytes_of(int64_t number)
{
    static uint8_t noise[MOST_BYTES + 256];
    for (size_t i = noise[1] ? sizeof noise : 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)(i * 0x9E3779B1u >> 13);
    return noise + number % 256;
}

static uint64_t take(struct world *world, size_t bytes)
{
    return take_number(&world->input, bytes);
}

static void join(struct world *world)
{
    world->writer_link = (struct tl_writer_link){
        .page = &world->page, .wiring = world->link.wiring, .waker = {.sleeps = &world->sleeps, .fd = -1}};
    tl_writer_add_link(&world->writer, &world->writer_link);
}

static void wire(struct world *world)
{
    tl_link_wire(&world->link, &world->ring);
    tl_link_hold_writer(&world->link, true);
    world->reader = (struct tl_reader){&world->ring, &world->page, world->link.wiring};
    tl_writer_remove_link(&world->writer, &world->writer_link);
    join(world);
}

static void rewire(struct world *world)
{
    tl_link_cut(&world->link);
    wire(world);
    world->last_read = world->written;
}

static void restart_writer(struct world *world)
{
    tl_writer_close(&world->writer);
    tl_holder_free(&world->producer);
    tl_pool_evict(&world->pool, PRODUCER_HOLDER);
    REQUIRE(tl_holder_init(&world->producer, &world->pool, PRODUCER_HOLDER, NULL) == 0);
    REQUIRE(tl_writer_open(&world->writer, &world->ring, &world->pool, RING_HOLDER, NULL) == 0);
    join(world);
}

static bool write_bag(struct world *world, size_t size, size_t frame_count)
{
    int64_t number = world->written + 1;
    struct tl_frame *frames[TL_BAG_MAX_FRAMES];
    size_t made = 0;
    while (made < frame_count &&
           (frames[made] = tl_holder_make(&world->producer, &(struct tl_layout){TL_FORMAT_RGBA, 2, 2}, number, NULL)))
        memcpy(frames[made++]->pixels, bytes_of(number), 16);
    REQUIRE(made == frame_count || world->is_scribbled);

    struct tl_outgoing_bag bag = {bytes_of(number), size, number, number, frames, made};
    bool is_written = tl_writer_write(&world->writer, &bag, &(struct tl_obstacle){0});
    REQUIRE(is_written || world->link.wiring.lossless);
    world->written += is_written;
    while (made)
        tl_holder_release(frames[--made]);
    return is_written;
}

static void write_some(struct world *world)
{
    uint64_t shape = take(world, 1);
    write_bag(world, shape & 4 ? take(world, 3) % MOST_BYTES : take(world, 1), shape & 3);
}

// Enough to go round the ring's entries.
static void write_many(struct world *world)
{
    for (uint64_t count = take(world, 1) * 9; count && write_bag(world, 100, 0); count--)
        continue;
}

static void check_bag(const struct world *world)
{
    const struct tl_bag *bag = &world->bag;
    REQUIRE(bag->size <= bag->capacity && bag->size <= TL_BAG_MAX_SIZE);
    if (!world->is_scribbled && bag->size)
        REQUIRE(memcmp(bag->data, bytes_of(bag->timestamp_ns), bag->size) == 0);
}

static void check_frame(const struct world *world, struct tl_frame *frame)
{
    const volatile uint8_t *pixels = tl_holder_pixels(frame, NULL);
    REQUIRE(pixels && frame->size <= frame->mapped && frame->mapped <= TL_FRAME_MAX_BYTES);
    uint8_t last = pixels[frame->size - 1];
    REQUIRE(world->is_scribbled || last == bytes_of(world->bag.timestamp_ns)[15]);
}

static void read_one(struct world *world)
{
    struct tl_held_frames frames;
    uint64_t queued = tl_reader_backlog(&world->reader).queued;
    bool is_read = tl_reader_next(&world->reader, &world->consumer, &world->bag, &frames) == TL_READ_BAG;
    REQUIRE(queued <= world->link.wiring.capacity && (world->is_scribbled || is_read == (queued > 0)));
    if (!is_read)
        return;
    check_bag(world);
    if (!world->is_scribbled) {
        int64_t number = world->bag.timestamp_ns;
        REQUIRE(world->link.wiring.lossless ? number == world->last_read + 1 : number > world->last_read);
        world->last_read = number;
    }
    for (size_t i = 0; i < frames.count; i++)
        check_frame(world, frames.items[i]);
    while (frames.count)
        tl_holder_release(frames.items[--frames.count]);
    REQUIRE(world->consumer.count == 0 && world->consumer.bytes == 0);
}

static void tap(struct world *world)
{
    struct tl_ring_bag about;
    size_t limit = take(world, 2);
    if (!tl_ring_copy(&world->ring, tl_ring_head(&world->ring) - 1 - take(world, 1), limit, &world->bag, &about))
        return;
    REQUIRE(world->bag.size == TL_MIN(about.size, limit) && about.frame_count <= TL_BAG_MAX_FRAMES);
    check_bag(world);
    for (size_t i = 0; i < about.frame_count; i++) {
        struct tl_frame *frame = tl_holder_hold(&world->consumer, about.frames[i], &(struct tl_error){0});
        if (frame) {
            check_frame(world, frame);
            tl_holder_release(frame);
        }
    }
}

static void sweep(struct world *world)
{
    REQUIRE(tl_pool_sweep(&world->pool, SWEEPER_HOLDER) <= TL_POOL_SLOTS);
}

static void scribble(struct world *world)
{
    struct tl_ring_header *header = world->ring.header;
    uint64_t which = take(world, 1);
    const struct {
        void *start;
        size_t size;
    } places[] = {
        {header, sizeof *header},
        {(void *)&header->head, 16},
        {tl_ring_entry(&world->ring, world->writer.head - 1 - which / 8), sizeof(struct tl_ring_entry)},
        {world->ring.arenas + ((size_t)1 << world->writer.order), 256},
        {&world->page, 3 * (size_t)TL_CACHE_LINE},
        {&world->page.latency.windows[which / 8 % TL_HISTOGRAM_WINDOWS], 256},
        {world->pool.table, 8},
        {&world->pool.table->slots[which / 8], TL_CACHE_LINE},
    };
    size_t size = places[which % 8].size, at = take(world, 1) % size, count = 1 + take(world, 1) % 8;
    for (; count && at < size; count--)
        ((uint8_t *)places[which % 8].start)[at++] = (uint8_t)take(world, 1);
    world->is_scribbled = true;
}

// As `graph` does.
static void observe(const struct world *world)
{
    struct tl_link_counts counts = tl_link_count(&world->link);
    struct tl_percentiles latency = tl_histogram_read(&world->page.latency, tl_now_ns());
    REQUIRE(counts.sent == counts.received + counts.dropped + counts.queued);
    REQUIRE(0 <= latency.p50 && latency.p50 <= latency.p99 && latency.p99 <= latency.max);
    if (!world->is_scribbled)
        REQUIRE(counts.sent == (uint64_t)world->written && counts.queued == tl_reader_backlog(&world->reader).queued);
}

static void require_recovery(struct world *world, int ring_fd)
{
    struct tl_ring view = {0};
    if (tl_ring_map(&view, ring_fd, false, NULL) == 0)
        REQUIRE((unsigned char *)(tl_ring_entry(&view, UINT64_MAX) + 1) <= view.arenas);
    tl_ring_unmap(&view);

    restart_writer(world);
    memset(&world->page, 0, sizeof world->page);
    world->link = (struct tl_link){.page = &world->page, .wiring = {.capacity = 4, .lossless = true}};
    wire(world);
    world->is_scribbled = false;
    world->last_read = world->written;
    for (size_t i = 0; i < 3; i++)
        REQUIRE(write_bag(world, 1000, 0));
    for (size_t i = 0; i < 3; i++)
        read_one(world);
    REQUIRE(world->last_read == world->written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const steps[])(struct world *) = {write_some, write_some, write_many, read_one, read_one,      tap,
                                                    scribble,   scribble,   rewire,     sweep,    restart_writer};
    struct world world = {.input = {data, size}};
    uint64_t profile = take(&world, 1);
    world.link =
        (struct tl_link){.page = &world.page, .wiring = {.capacity = 1 + profile / 8, .lossless = profile & 1}};
    int ring_fd = tl_ring_create(&world.ring, tl_ring_entries_for(world.link.wiring.capacity), NULL);
    REQUIRE(ring_fd >= 0 && tl_pool_create(&world.pool, NULL) == 0);
    REQUIRE(tl_holder_init(&world.consumer, &world.pool, READER_HOLDER, NULL) == 0);
    world.ring.header->head = world.ring.header->tail = UINT64_MAX - 4;
    restart_writer(&world);
    wire(&world);

    for (size_t i = 0; i < MOST_STEPS && world.input.size; i++) {
        steps[take(&world, 1) % TL_LENGTH(steps)](&world);
        observe(&world);
    }
    require_recovery(&world, ring_fd);

    tl_writer_close(&world.writer);
    tl_holder_free(&world.producer);
    tl_holder_free(&world.consumer);
    tl_bag_free(&world.bag);
    tl_pool_close(&world.pool);
    tl_ring_unmap(&world.ring);
    close(ring_fd);
    return 0;
}
