// Writing to an output.
#include "node/control.h"
#include "node/log.h"
#include "node/task.h"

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

// Backpressure is the reader's doing, so the wait counts towards neither this call's time nor its time-out.
static void wait_for_reader(struct tl_output *output, struct tl_obstacle *obstacle, struct tl_outgoing_bag *bag)
{
    struct tl_context *ctx = output->ctx;
    struct tl_writer_end *end = tl_writer_end_of(obstacle->link);
    int64_t began = bag->now_ns;
    const struct tl_process_call *call = tl_context_call(ctx);
    bool is_task = call && ctx->tasks.concurrency;
    int64_t call_started = call == &ctx->call ? atomic_exchange(&ctx->page->call_started_ns, 0) : 0;
    if (is_task)
        tl_tasks_begin_wait(ctx);
    end->references++;
    tl_context_unlock(ctx);

    tl_writer_wait(&output->ring, obstacle);

    tl_context_lock(ctx);
    tl_writer_end_release(end);
    bag->now_ns = tl_now_ns();
    tl_bump(&ctx->page->blocked_ns, (uint64_t)(bag->now_ns - began));
    if (bag->span)
        bag->span->began_ns += bag->now_ns - began;
    if (is_task)
        tl_tasks_end_wait(ctx, bag->now_ns - began);
    else if (call_started)
        tl_store(&ctx->page->call_started_ns, call_started + (bag->now_ns - began), relaxed);
}

static struct tl_span *current_span(struct tl_context *ctx)
{
    struct tl_process_call *call = tl_context_call(ctx);
    return call ? &call->span : tl_thread_span.parent_ring ? &tl_thread_span : NULL;
}

static enum tl_write_result send_bag(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns,
                                     const struct tl_held_frames *frames, bool may_wait)
{
    struct tl_outgoing_bag outgoing = {bag->data, bag->size, timestamp_ns, tl_now_ns(), frames->items, frames->count};
    outgoing.span = TL_OBSERVES ? current_span(output->ctx) : NULL;
    if (outgoing.timestamp_ns == TL_NO_TIME)
        outgoing.timestamp_ns = tl_first_frame_time(frames);
    if (outgoing.timestamp_ns == TL_NO_TIME)
        outgoing.timestamp_ns = tl_context_default_time(output->ctx, outgoing.now_ns);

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
        return refuse(output, "the bag is over 16 MiB, or an array in it over 256 MiB. Send pictures as frames, and "
                              "other large data as arrays or in parts");
    if (!tl_context_lock(ctx))
        return TL_WRITE_FORKED;

    struct tl_held_frames frames;
    frames.count = 0;
    bool fits = tl_hold_named_frames(&ctx->holder, bag, &frames);
    enum tl_write_result result = fits ? send_bag(output, bag, timestamp_ns, &frames, may_wait) : TL_WRITE_REFUSED;
    tl_held_frames_release(&frames);
    if (tl_writer_has_excess(&output->writer))
        tl_context_plan_trim(ctx);
    tl_context_unlock(ctx);
    return fits ? result : refuse(output, "the bag names more than 16 frames and shared arrays");
}

enum tl_write_result tl_write(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns)
{
    return write_bag(output, bag, timestamp_ns, true);
}

enum tl_write_result tl_try_write(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns)
{
    return write_bag(output, bag, timestamp_ns, false);
}
