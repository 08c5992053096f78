// Outputs: the links out of a port, and writing to them.
#include <string.h>

#include "base/fd.h"
#include "node/context.h"
#include "wire/bag.h"

struct tl_output *tl_output(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    char cast[TL_NAME_SIZE];
    tl_name_cast(name, cast);
    for (size_t i = 0; i < ctx->output_count; i++)
        if (strcmp(ctx->outputs[i].name, cast) == 0)
            return &ctx->outputs[i];

    struct tl_choices choices = {.typed = cast};
    for (size_t i = 0; i < ctx->output_count; i++)
        tl_choices_add(&choices, ctx->outputs[i].name);
    tl_fail(err, "%s has no output named %s. Its outputs: %s", ctx->name, cast, tl_choices_text(&choices));
    return NULL;
}

static struct tl_destination *destination_of(struct tl_writer_link *link)
{
    return TL_CONTAINER(link, struct tl_destination, writer_link);
}

static void release_destination(struct tl_destination *destination)
{
    if (--destination->users)
        return;
    tl_memory_unmap(destination->writer_link.page, sizeof(struct tl_link_page));
    tl_memory_unmap(destination->reader_page, sizeof(struct tl_node_page));
    tl_close(&destination->writer_link.bell.fd);
    free(destination);
}

int tl_output_add_reader(struct tl_output *output, int64_t link, const struct tl_wiring *wiring, int page_fd,
                         int reader_page_fd, int *bell_fd, struct tl_error *err)
{
    struct tl_destination *destination = calloc(1, sizeof *destination);
    if (!destination)
        return tl_fail_errno(err, "cannot add a reader to %s", output->name);
    *destination = (struct tl_destination){
        .writer_link.page = tl_memory_map(page_fd, 0, sizeof(struct tl_link_page), false, err),
        .writer_link.wiring = *wiring,
        .writer_link.bell.fd = tl_take_fd(bell_fd),
        .link = link,
        .reader_page = tl_memory_map(reader_page_fd, 0, sizeof(struct tl_node_page), false, err),
        .users = 1,
    };
    if (!destination->writer_link.page || !destination->reader_page) {
        release_destination(destination);
        return -1;
    }
    destination->writer_link.bell.sleeps = &destination->reader_page->sleeps;
    tl_writer_add_link(&output->writer, &destination->writer_link);
    return 0;
}

void tl_output_remove_reader(struct tl_output *output, int64_t link)
{
    TL_EACH(writer_link, output->writer.links) {
        if (destination_of(writer_link)->link == link) {
            tl_writer_remove_link(&output->writer, writer_link);
            release_destination(destination_of(writer_link));
            return;
        }
    }
}

static bool is_read(const struct tl_output *output)
{
    return output->writer.links || tl_load(&output->ring.header->attached, relaxed);
}

// A reader on another machine may only be cut off. When it is back, the bags' numbers tell it how many it missed.
static bool is_written(const struct tl_output *output)
{
    return is_read(output) || tl_load(&output->ring.header->is_numbered, relaxed);
}

bool tl_output_is_read(struct tl_output *output)
{
    if (!tl_context_lock(output->ctx))
        return false;
    bool answer = is_read(output);
    tl_context_unlock(output->ctx);
    return answer;
}

static bool is_listed(const struct tl_held_frames *frames, const struct tl_frame *frame)
{
    for (size_t i = 0; i < frames->count; i++)
        if (frames->items[i] == frame)
            return true;
    return false;
}

// Text that only looks like an ID names no frame, and is passed over. False when there are too many.
static bool hold_named_frames(struct tl_context *ctx, const struct tl_bag *bag, struct tl_held_frames *frames)
{
    struct tl_surface_id id;
    for (struct tl_cursor cursor = tl_bag_surfaces(bag); tl_bag_next_surface(&cursor, &id);) {
        struct tl_frame *frame = tl_holder_hold_id(&ctx->holder, id, NULL);
        if (!frame)
            continue;
        bool is_new = !is_listed(frames, frame);
        if (is_new && frames->count < TL_BAG_MAX_FRAMES) {
            frames->items[frames->count++] = frame;
            continue;
        }
        tl_holder_release(frame);
        if (is_new)
            return false;
    }
    return true;
}

// Waiting is the reader's slowness, not this node's: it counts towards neither the call's time nor its time-out.
static void wait_for_reader(struct tl_output *output, struct tl_obstacle *obstacle, struct tl_outgoing_bag *bag)
{
    struct tl_context *ctx = output->ctx;
    struct tl_destination *destination = destination_of(obstacle->link);
    int64_t began = bag->now_ns;
    int64_t call_started = tl_context_in_call(ctx) ? atomic_exchange(&ctx->page->call_started_ns, 0) : 0;
    destination->users++;
    tl_context_unlock(ctx);

    tl_writer_wait(&output->ring, obstacle);

    tl_context_lock(ctx);
    release_destination(destination);
    bag->now_ns = tl_now_ns();
    if (call_started)
        tl_store(&ctx->page->call_started_ns, call_started + (bag->now_ns - began), relaxed);
}

static enum tl_write_result send_bag(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns,
                                     const struct tl_held_frames *frames, bool may_wait)
{
    struct tl_outgoing_bag outgoing = {bag->data, bag->size, timestamp_ns, tl_now_ns(), frames->items, frames->count};
    if (timestamp_ns == TL_NO_TIME)
        outgoing.timestamp_ns =
            frames->count ? frames->items[0]->info.timestamp_ns : tl_context_default_time(output->ctx, outgoing.now_ns);

    struct tl_obstacle obstacle;
    while (is_written(output) && !tl_writer_write(&output->writer, &outgoing, &obstacle)) {
        if (!may_wait)
            return TL_WRITE_FULL;
        wait_for_reader(output, &obstacle, &outgoing);
    }
    for (size_t i = 0; i < frames->count; i++)
        frames->items[i]->unsent = false;
    return TL_WRITE_DONE;
}

static enum tl_write_result refuse(struct tl_output *output, const char *reason)
{
    struct tl_error err;
    tl_fail(&err, "a write to %s was refused: %s", output->name, reason);
    atomic_fetch_add_explicit(&output->ring.header->refused, 1, memory_order_relaxed);
    tl_log_once(output->ctx, err.message, &err, true);
    return TL_WRITE_REFUSED;
}

static enum tl_write_result write_bag(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns,
                                      bool may_wait)
{
    struct tl_context *ctx = output->ctx;
    if (!ctx->is_forked && (bag->overflowed || bag->size > TL_BAG_MAX_SIZE))
        return refuse(output, "the bag is over 16 MiB. Send pictures as frames, and other large data in parts");
    if (!tl_context_lock(ctx))
        return TL_WRITE_FORKED;

    struct tl_held_frames frames;
    frames.count = 0;
    bool fits = hold_named_frames(ctx, bag, &frames);
    enum tl_write_result result = fits ? send_bag(output, bag, timestamp_ns, &frames, may_wait) : TL_WRITE_REFUSED;
    tl_held_frames_release(&frames);
    if (tl_writer_has_excess(&output->writer))
        tl_trim_plan(ctx);
    tl_context_unlock(ctx);
    return fits ? result : refuse(output, "the bag names more than 16 frames");
}

enum tl_write_result tl_write(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns)
{
    return write_bag(output, bag, timestamp_ns, true);
}

enum tl_write_result tl_try_write(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns)
{
    return write_bag(output, bag, timestamp_ns, false);
}
