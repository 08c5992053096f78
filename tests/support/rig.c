#include "rig.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bag.h"

#define PAINTED_BYTES (16 * TL_KIB)
#define PATTERN_STEP UINT64_C(0x9E3779B97F4A7C15)

void rig_open(struct rig *rig, uint32_t capacity, uint64_t before_wrap)
{
    *rig = (struct rig){.first = -before_wrap};
    rig->ring_fd = tl_ring_create(&rig->ring, tl_ring_entries_for(capacity), NULL);
    REQUIRE(rig->ring_fd >= 0 && tl_pool_create(&rig->pool, NULL) == 0);
    rig->ring.header->head = rig->first;
    rig->ring.header->tail = rig->first;
}

void rig_close(struct rig *rig)
{
    for (size_t i = 0; i < rig->link_count; i++) {
        shared_free(rig->links[i].link.page, sizeof(struct tl_link_page));
        shared_free(rig->links[i].sleeps, sizeof(uint32_t));
        close(rig->links[i].wake_fd);
    }
    tl_ring_unmap(&rig->ring);
    close(rig->ring_fd);
    tl_pool_close(&rig->pool);
}

struct tl_link *rig_link(struct rig *rig, uint32_t capacity, bool lossless)
{
    REQUIRE(rig->link_count < RIG_MAX_LINKS);
    struct rig_link *end = &rig->links[rig->link_count++];
    end->link.page = shared_new(sizeof(struct tl_link_page));
    end->link.wiring = (struct tl_wiring){.capacity = capacity, .lossless = lossless};
    end->sleeps = shared_new(sizeof(uint32_t));
    end->wake_fd = eventfd(0, EFD_NONBLOCK);
    tl_link_wire(&end->link, &rig->ring);
    tl_link_hold_writer(&end->link, true);
    return &end->link;
}

uint64_t rig_sent(const struct rig *rig)
{
    return tl_ring_head(&rig->ring) - rig->first;
}

size_t frames_held_by(const struct tl_pool *pool, uint32_t holder)
{
    size_t count = 0;
    for (uint32_t slot = 0; slot < tl_pool_used(pool); slot++)
        count += pool->table->slots[slot].bits[holder / 64] >> holder % 64 & 1;
    return count;
}

size_t resident_bytes(int fd)
{
    struct stat status;
    REQUIRE(fstat(fd, &status) == 0);
    return (size_t)status.st_blocks * 512;
}

void rig_require_no_frame_is_left(struct rig *rig)
{
    tl_pool_evict(&rig->pool, RING_HOLDER);
    tl_pool_evict(&rig->pool, PRODUCER_HOLDER);
    REQUIRE_EQUAL(tl_pool_sweep(&rig->pool, SWEEPER_HOLDER), 0);
    for (uint32_t index = 0; index < tl_pool_used(&rig->pool); index++) {
        const struct tl_slot *slot = &rig->pool.table->slots[index];
        REQUIRE_EQUAL(slot->owner, 0);
        for (size_t i = 0; i < TL_LENGTH(slot->bits); i++)
            REQUIRE_EQUAL(slot->bits[i], 0);
    }
    REQUIRE(lseek(rig->pool.fd, (off_t)tl_pool_offset(0), SEEK_DATA) < 0);
}

void pattern_fill(void *data, size_t size, uint64_t key)
{
    uint64_t word = noise(noise(key) + size), *words = data;
    for (size_t i = 0; i < size / 8; i++, word += PATTERN_STEP)
        words[i] = word;
    memcpy(words + size / 8, &word, size % 8);
}

bool pattern_matches(const void *data, size_t size, uint64_t key)
{
    const uint64_t *words = data;
    uint64_t word = noise(noise(key) + size), differences = 0;
    for (size_t i = 0; i < size / 8; i++, word += PATTERN_STEP)
        differences |= words[i] ^ word;
    return !differences && memcmp(words + size / 8, &word, size % 8) == 0;
}

struct tl_frame *frame_make(struct tl_holder *holder, uint32_t width, uint32_t height, uint64_t index)
{
    struct tl_frame *frame =
        tl_holder_make(holder, &(struct tl_layout){TL_FORMAT_RGBA, width, height}, (int64_t)index, NULL);
    REQUIRE(frame);
    size_t size = frame->size;
    pattern_fill(frame->pixels, TL_MIN(size, PAINTED_BYTES), noise(index) + frame->surface);
    return frame;
}

void frame_check(struct tl_frame *frame, uint64_t index)
{
    const uint8_t *pixels = tl_holder_pixels(frame, NULL);
    size_t size = frame->size;
    REQUIRE_EQUAL((uint64_t)frame->info.timestamp_ns, index);
    REQUIRE(pixels && pattern_matches(pixels, TL_MIN(size, PAINTED_BYTES), noise(index) + frame->surface));
}

void sender_open(struct sender *sender, struct rig *rig)
{
    *sender = (struct sender){.rig = rig};
    REQUIRE(tl_holder_init(&sender->holder, &rig->pool, PRODUCER_HOLDER, NULL) == 0);
    REQUIRE(tl_writer_open(&sender->writer, &rig->ring, &rig->pool, RING_HOLDER, NULL) == 0);
    for (size_t i = 0; i < rig->link_count; i++) {
        const struct rig_link *end = &rig->links[i];
        sender->links[i] = (struct tl_writer_link){
            .page = end->link.page, .wiring = end->link.wiring, .waker = {.sleeps = end->sleeps, .fd = end->wake_fd}};
        tl_writer_add_link(&sender->writer, &sender->links[i]);
    }
}

void sender_close(struct sender *sender)
{
    tl_writer_close(&sender->writer);
    tl_holder_free(&sender->holder);
    tl_bag_free(&sender->bag);
}

static bool send_bag(struct sender *sender, struct shape shape, bool wait)
{
    uint64_t index = rig_sent(sender->rig);
    REQUIRE(tl_bag_reserve(&sender->bag, shape.size));
    pattern_fill(sender->bag.data, shape.size, index);
    struct tl_frame *frames[TL_BAG_MAX_FRAMES];
    for (size_t i = 0; i < shape.frames; i++) {
        uint32_t side = 1 + (uint32_t)(noise(index + i) % 40);
        frames[i] =
            frame_make(&sender->holder, shape.width ? shape.width : side, shape.height ? shape.height : 30, index);
    }

    struct tl_outgoing_bag bag = {sender->bag.data, shape.size, (int64_t)index, tl_now_ns(), frames, shape.frames};
    bool sent = false;
    while (!(sent = tl_writer_write(&sender->writer, &bag, &sender->obstacle)) && wait)
        tl_writer_wait(&sender->rig->ring, &sender->obstacle);
    for (size_t i = 0; i < shape.frames; i++)
        tl_holder_release(frames[i]);
    return sent;
}

bool sender_try(struct sender *sender, struct shape shape)
{
    return send_bag(sender, shape, false);
}

void sender_send(struct sender *sender, struct shape shape)
{
    send_bag(sender, shape, true);
}

void sender_burst(struct sender *sender, size_t count, struct shape shape)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(sender_try(sender, shape));
}

void receiver_open(struct receiver *receiver, struct rig *rig, size_t link)
{
    struct rig_link *end = &rig->links[link];
    *receiver = (struct receiver){.link = end, .reader = {&rig->ring, end->link.page, end->link.wiring}};
    REQUIRE(tl_holder_init(&receiver->holder, &rig->pool, FIRST_READER_HOLDER + (uint32_t)link, NULL) == 0);
}

void receiver_release(struct receiver *receiver)
{
    while (receiver->frames.count) {
        struct tl_frame *frame = receiver->frames.items[--receiver->frames.count];
        frame_check(frame, (uint64_t)frame->info.timestamp_ns);
        tl_holder_release(frame);
    }
}

void receiver_close(struct receiver *receiver)
{
    receiver_release(receiver);
    tl_holder_free(&receiver->holder);
    tl_bag_free(&receiver->bag);
}

uint64_t receiver_take(struct receiver *receiver)
{
    receiver_release(receiver);
    enum tl_read_result result =
        tl_reader_next(&receiver->reader, &receiver->holder, &receiver->bag, &receiver->frames);
    if (result == TL_READ_NOTHING)
        return NO_BAG;
    uint64_t index = (uint64_t)receiver->bag.timestamp_ns;
    REQUIRE(result == TL_READ_BAG && pattern_matches(receiver->bag.data, receiver->bag.size, index));
    for (size_t i = 0; i < receiver->frames.count; i++)
        frame_check(receiver->frames.items[i], index);
    return index;
}

void receiver_sleep(struct receiver *receiver)
{
    struct pollfd waiting = {.fd = receiver->link->wake_fd, .events = POLLIN};
    eventfd_t wakes = 0;
    tl_sleep_begin(receiver->link->sleeps);
    if (!tl_reader_backlog(&receiver->reader).queued) {
        bool was_woken = poll(&waiting, 1, 30000) == 1;
        REQUIRE(was_woken && eventfd_read(waiting.fd, &wakes) == 0);
    }
    tl_sleep_end(receiver->link->sleeps);
}

void receiver_drain(struct receiver *receiver, uint64_t first, uint64_t end)
{
    for (uint64_t index = first; index < end; index++)
        REQUIRE_EQUAL(receiver_take(receiver), index);
    REQUIRE_EQUAL(receiver_take(receiver), NO_BAG);
}
