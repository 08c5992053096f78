// One output and its links, wired as the runtime would wire them, and bags and frames whose every byte can be checked.
#pragma once

#include "shm/reader.h"
#include "shm/writer.h"
#include "task.h"
#include "test.h"

#define RIG_MAX_LINKS 6

enum {
    RING_HOLDER = 1,
    SWEEPER_HOLDER,
    TAP_HOLDER,
    // These lie in different words of a slot's bits.
    PRODUCER_HOLDER = 64,
    FIRST_READER_HOLDER = TL_POOL_HOLDERS - RIG_MAX_LINKS
};

struct rig_link {
    struct tl_link link;
    _Atomic uint32_t *sleeps;
    int wake_fd;
};

struct rig {
    struct tl_ring ring;
    int ring_fd;
    struct tl_pool pool;
    uint64_t first; // the sequence number of bag 0, a little before the counter wraps
    struct rig_link links[RIG_MAX_LINKS];
    size_t link_count;
};

// For links of up to `capacity`. The sequence numbers wrap after `before_wrap` bags.
void rig_open(struct rig *rig, uint32_t capacity, uint64_t before_wrap);
void rig_close(struct rig *rig);
// Wires a new link.
struct tl_link *rig_link(struct rig *rig, uint32_t capacity, bool lossless);
uint64_t rig_sent(const struct rig *rig);

// Evicts every holder and sweeps, after which the pool must be empty.
void rig_require_no_frame_is_left(struct rig *rig);
size_t frames_held_by(const struct tl_pool *pool, uint32_t holder);
// The memory behind a memfd.
size_t resident_bytes(int fd);

#define REQUIRE_COUNTS(link, sent_, received_, dropped_, queued_)                                                      \
    do {                                                                                                               \
        struct tl_link_counts counts_ = tl_link_count(link);                                                           \
        REQUIRE_EQUAL(counts_.sent, sent_);                                                                            \
        REQUIRE_EQUAL(counts_.received, received_);                                                                    \
        REQUIRE_EQUAL(counts_.dropped, dropped_);                                                                      \
        REQUIRE_EQUAL(counts_.queued, queued_);                                                                        \
    } while (0)

// Bytes that depend on `key`, on `size` and on their place.
void pattern_fill(void *data, size_t size, uint64_t key);
bool pattern_matches(const void *data, size_t size, uint64_t key);

// A frame stamped with `index`. Its pixels, or the first 16 KiB of a big one, follow from that and its surface ID.
struct tl_frame *frame_make(struct tl_holder *holder, uint32_t width, uint32_t height, uint64_t index);
void frame_check(struct tl_frame *frame, uint64_t index);

// A node that writes to the rig's ring. A bag's timestamp is its index, and its bytes follow from that.
struct sender {
    struct rig *rig;
    struct tl_writer writer;
    struct tl_writer_link links[RIG_MAX_LINKS];
    struct tl_holder holder;
    struct tl_bag bag;
    struct tl_obstacle obstacle;
};

struct shape {
    size_t size;
    size_t frames;
    uint32_t width, height; // 0 for small ones of varying size
};

void sender_open(struct sender *sender, struct rig *rig);
void sender_close(struct sender *sender);
// False when a lossless link has no room.
bool sender_try(struct sender *sender, struct shape shape);
// Waits for room.
void sender_send(struct sender *sender, struct shape shape);
// Sends `count` bags, for which there has to be room.
void sender_burst(struct sender *sender, size_t count, struct shape shape);

// A node that reads one of the rig's links.
struct receiver {
    struct rig_link *link;
    struct tl_reader reader;
    struct tl_holder holder;
    struct tl_bag bag;
    struct tl_held_frames frames;
};

#define NO_BAG UINT64_MAX

void receiver_open(struct receiver *receiver, struct rig *rig, size_t link);
void receiver_close(struct receiver *receiver);
// Reads a bag, checks it and its frames, and returns its index or NO_BAG. The frames are held until the next call.
uint64_t receiver_take(struct receiver *receiver);
void receiver_release(struct receiver *receiver);
// Sleeps as a node does, unless a bag is queued.
void receiver_sleep(struct receiver *receiver);
// The queue has to be the bags from `first` up to `end`.
void receiver_drain(struct receiver *receiver, uint64_t first, uint64_t end);
