#include "endpoint/sender.h"

#include <poll.h>
#include <string.h>

#include "base/fd.h"
#include "endpoint/endpoint.h"
#include "wire/json.h"

#define SETUP_PATIENCE_MS 10000
#define FULL_PATIENCE_NS (10 * TL_SECOND)

struct tl_sender {
    struct tl_channel control;
    struct tl_pool pool;
    struct tl_holder holder;
    struct tl_ring ring;
    struct tl_writer writer;
    bool is_set_up, is_closed, keeps_newest;
    uint64_t stuck_at; // the reader's position when the queue was last found full
    int64_t stuck_since_ns;
};

static int handle(struct tl_sender *sender, struct tl_message *message, struct tl_error *err)
{
    const char *op = tl_json_get_text(message->body, "op", "");
    struct tl_link_message link = tl_link_message_parse(message);
    if (strcmp(op, "setup") == 0) {
        uint32_t holder = (uint32_t)tl_json_get_int(message->body, "holder", 0);
        return tl_pool_open(&sender->pool, tl_take_fd(&message->fds[2]), err) < 0
                   ? -1
                   : tl_holder_init(&sender->holder, &sender->pool, holder, err);
    }
    if (strcmp(op, "output") == 0)
        return tl_writer_attach(&sender->writer, &sender->ring, &sender->pool, message, err);
    if (link.is_add) {
        sender->keeps_newest = tl_json_get_bool(message->body, "newest");
        return tl_writer_rewire(&sender->writer, &link, err);
    }
    sender->is_set_up |= strcmp(op, "go") == 0;
    sender->is_closed |= strcmp(op, "stop") == 0 || strcmp(op, "remove_reader") == 0;
    return 0;
}

// It asks the socket each time, as a runtime that was killed advances no counter.
static int receive(struct tl_sender *sender, struct tl_error *err)
{
    for (int state = 1; state > 0;) {
        TL_AUTO_MESSAGE struct tl_message message = {0};
        state = tl_channel_receive(&sender->control, &message, err);
        if (state < 0 || (state > 0 && handle(sender, &message, err) < 0))
            return -1;
    }
    return 0;
}

struct tl_sender *tl_sender_open(int fd, struct tl_error *err)
{
    struct tl_sender *sender = calloc(1, sizeof *sender);
    if (!sender) {
        tl_fail_errno(err, "cannot open an input");
        tl_close(&fd);
        return NULL;
    }
    sender->control.fd = fd;
    while (receive(sender, err) == 0) {
        if (sender->is_set_up && sender->writer.links)
            return sender;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, SETUP_PATIENCE_MS) == 0) {
            tl_fail(err, "the runtime does not answer");
            break;
        }
    }
    tl_sender_close(sender);
    return NULL;
}

void tl_sender_close(struct tl_sender *sender)
{
    if (!sender)
        return;
    tl_writer_detach(&sender->writer, &sender->ring);
    tl_holder_free(&sender->holder);
    tl_pool_close(&sender->pool);
    tl_channel_close(&sender->control);
    free(sender);
}

static bool is_full(const struct tl_sender *sender)
{
    const struct tl_writer_link *link = sender->writer.links;
    return !sender->keeps_newest &&
           sender->writer.head - link->wiring.base - tl_link_position(link->page) >= link->wiring.capacity;
}

// A file of bags comes faster than any node reads. To wait for the node costs the stream nothing, where to drop would.
static bool should_wait(struct tl_sender *sender, int64_t now_ns)
{
    uint64_t position = tl_link_position(sender->writer.links->page);
    if (!sender->stuck_since_ns || position != sender->stuck_at) {
        sender->stuck_at = position;
        sender->stuck_since_ns = now_ns;
    }
    return now_ns - sender->stuck_since_ns < FULL_PATIENCE_NS;
}

// The write ended in a fence, as tl_link_cut has one, so a link that is still open has the bag. So does one that was
// cut after it, as when this very bag made the node stop.
static bool has_last_bag(const struct tl_sender *sender)
{
    const struct tl_writer_link *link = sender->writer.links;
    uint64_t sent = sender->writer.head - link->wiring.base;
    return tl_load(&link->page->limit, acquire) >= sent || tl_link_position(link->page) >= sent;
}

enum tl_send_result tl_sender_send(struct tl_sender *sender, const struct tl_bag *bag, int64_t timestamp_ns,
                                   struct tl_error *err)
{
    if (bag->overflowed || bag->size > TL_BAG_MAX_SIZE)
        return tl_fail(err, "the bag is over 16 MiB, or an array in it over 256 MiB");
    sender->is_closed |= receive(sender, err) < 0;
    if (sender->is_closed)
        return TL_SEND_CLOSED;
    int64_t now_ns = tl_now_ns();
    bool was_full = is_full(sender);
    if (was_full && should_wait(sender, now_ns))
        return TL_SEND_FULL;

    struct tl_held_frames frames = {0};
    bool fits = tl_hold_named_frames(&sender->holder, bag, &frames);
    timestamp_ns = timestamp_ns == TL_NO_TIME ? tl_first_frame_time(&frames) : timestamp_ns;
    struct tl_outgoing_bag outgoing = {bag->data, bag->size,    timestamp_ns == TL_NO_TIME ? now_ns : timestamp_ns,
                                       now_ns,    frames.items, frames.count};
    bool is_written = fits && tl_writer_write(&sender->writer, &outgoing, &(struct tl_obstacle){0});
    tl_held_frames_release(&frames);
    if (!fits)
        return tl_fail(err, "the bag names more than 16 frames and shared arrays");
    if (is_written && !has_last_bag(sender))
        return tl_fail(err, "the node stopped just as the bag was sent, and may not have got it");
    bool has_dropped = was_full && !sender->writer.links->wiring.lossless;
    return !is_written ? TL_SEND_FULL : has_dropped ? TL_SEND_PUSHED_OUT : TL_SEND_QUEUED;
}
