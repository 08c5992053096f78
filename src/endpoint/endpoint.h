// The two ends of a link, for any process that the runtime wires. A link runs from its source output to its target
// input. Each end gets a message with the link's shared memory, which this folder maps for shm/reader.h or
// shm/writer.h. Nothing here locks: one thread at a time may use a writer, or a list of reader ends.
#pragma once

#include "shm/node_page.h"
#include "shm/reader.h"
#include "shm/writer.h"
#include "wire/channel.h"

// A control message about one link. It borrows from the tl_message. See docs/internals/protocols.md.
struct tl_link_message {
    bool is_add, is_cut; // else the link is removed
    int64_t link;
    struct tl_wiring wiring;
    const char *port, *source;
    int *fds; // the link's page, then the ring for a reader, or the reader's page and eventfd for a writer
};

struct tl_link_message tl_link_message_parse(struct tl_message *message);

struct tl_reader_end {
    struct tl_reader_end *next;
    int64_t link;
    struct tl_ring ring;
    uint64_t ring_inode;
    struct tl_reader reader;
    // Its owner sets the rest.
    const char *source;
    bool is_cut;      // no more bags will come, but those queued may be read
    uint64_t sent;    // once it is cut and read out, and its ring unmapped
    uint64_t dropped; // as of the last bag read
};

// Appends a new end to `list`. NULL on failure.
struct tl_reader_end *tl_reader_end_add(struct tl_reader_end **list, const struct tl_link_message *message,
                                        struct tl_error *err);
struct tl_reader_end *tl_reader_end_find(struct tl_reader_end *list, int64_t link);
// Frees it. Accepts NULL.
void tl_reader_end_remove(struct tl_reader_end **list, struct tl_reader_end *end);

struct tl_writer_end {
    struct tl_writer_link in_writer;
    int64_t link;
    const struct tl_node_page *reader_page;
    unsigned references; // the writer, and each thread that waits for this link
};

static inline struct tl_writer_end *tl_writer_end_of(struct tl_writer_link *link)
{
    return TL_CONTAINER(link, struct tl_writer_end, in_writer);
}

// Maps the ring of an `output` message, and opens its writer.
int tl_writer_attach(struct tl_writer *writer, struct tl_ring *ring, struct tl_pool *pool,
                     const struct tl_message *message, struct tl_error *err);
// Adds, replaces or removes the writer's end of a link. Takes the eventfd.
int tl_writer_rewire(struct tl_writer *writer, const struct tl_link_message *message, struct tl_error *err);
// Removes its links, closes it and unmaps its ring. Accepts zeroed ones.
void tl_writer_detach(struct tl_writer *writer, struct tl_ring *ring);
void tl_writer_end_release(struct tl_writer_end *end);

// Adds a reference to `frames` for each frame that the bag names.
// Text that only looks like an ID names no frame, and is passed over. False when there are too many.
bool tl_hold_named_frames(struct tl_holder *holder, const struct tl_bag *bag, struct tl_held_frames *frames);

// TL_NO_TIME when none of them is an image.
static inline int64_t tl_first_frame_time(const struct tl_held_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        if (frames->items[i]->layout.format != TL_FORMAT_BYTES)
            return frames->items[i]->info.timestamp_ns;
    return TL_NO_TIME;
}
