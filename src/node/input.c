// Reading from an input's links, in order of arrival.
#include "node/input.h"

#include <string.h>

#include "node/capture.h"
#include "node/control.h"
#include "node/replicas/replica.h"
#include "node/task.h"

#define BAGS_KEPT_OUTSIDE_CALLS ((size_t)4)

static struct tl_backlog backlog_of(struct tl_reader_end *end)
{
    if (!end->ring.header)
        return (struct tl_backlog){.sent = end->sent};
    struct tl_backlog backlog = tl_reader_backlog(&end->reader);
    // This mapping may be all that keeps a stopped stream's ring in memory.
    if (end->is_cut && !backlog.queued) {
        end->sent = backlog.sent;
        tl_reader_catch_up(&end->reader, backlog);
        tl_ring_unmap(&end->ring);
    }
    return backlog;
}

static void add_status(const struct tl_input *input, struct tl_input_status *status)
{
    TL_EACH(end, input->ends) {
        struct tl_backlog backlog = backlog_of(end);
        status->arrivals += backlog.sent;
        status->queued += backlog.queued;
        const struct tl_wiring *wiring = &end->reader.wiring;
        status->has_lossless_bags |= wiring->lossless && backlog.queued;
        status->blocks_a_writer |= wiring->lossless && backlog.queued == wiring->capacity;
    }
}

struct tl_input_status tl_inputs_status(struct tl_context *ctx)
{
    struct tl_input_status status = {0};
    if (!tl_context_lock(ctx))
        return status;
    for (size_t i = 0; i < ctx->input_count; i++) {
        add_status(&ctx->inputs[i], &status);
        status.queued += ctx->inputs[i].has_pieces;
    }
    tl_context_unlock(ctx);
    return status;
}

static void note_read(const struct tl_input *input, struct tl_process_call *call, bool has_found, int64_t timestamp_ns)
{
    if (call != &input->ctx->call)
        tl_task_note_read(input->ctx, call, has_found);
    if (!has_found)
        return;
    call->read_a_bag = true;
    call->last_timestamp_ns = timestamp_ns;
    if (TL_OBSERVES)
        call->span = input->span;
}

void tl_input_note_piece(struct tl_input *input, const struct tl_bag *piece, bool has_more)
{
    struct tl_context *ctx = input->ctx;
    if (!tl_context_lock(ctx))
        return;
    input->is_in_pieces = true;
    input->has_pieces = has_more;
    struct tl_process_call *call = tl_context_call(ctx);
    if (call && piece)
        input->span.began_ns = tl_now_ns(); // the piece has been waiting since its bag was read
    if (call && piece && ctx->captures)
        tl_capture_add(call, input, piece);
    if (call)
        note_read(input, call, piece, piece ? piece->timestamp_ns : TL_NO_TIME);
    tl_context_unlock(ctx);
}

uint64_t tl_input_queued(struct tl_input *input)
{
    struct tl_input_status status = {0};
    if (!tl_context_lock(input->ctx))
        return 0;
    add_status(input, &status);
    input->last_counted = status.queued ? status.queued : input->last_counted;
    tl_context_unlock(input->ctx);
    return status.queued;
}

uint64_t tl_input_dropped(struct tl_input *input)
{
    struct tl_input_status status = {0};
    if (!tl_context_lock(input->ctx))
        return 0;
    add_status(input, &status);
    uint64_t dropped = status.arrivals - status.queued;
    TL_EACH(end, input->ends)
        dropped += tl_reader_lost(&end->reader) - tl_load(&end->reader.page->received, relaxed);
    dropped = input->ctx->is_replica ? input->dropped_by_dispatcher : dropped;
    tl_context_unlock(input->ctx);
    return dropped;
}

uint64_t tl_input_clear(struct tl_input *input)
{
    uint64_t count = 0;
    if (!tl_context_lock(input->ctx))
        return 0;
    TL_EACH(end, input->ends) {
        struct tl_backlog backlog = backlog_of(end);
        backlog.first += backlog.queued;
        count += backlog.queued;
        if (backlog.queued)
            tl_reader_catch_up(&end->reader, backlog);
    }
    if (tl_context_call(input->ctx) == &input->ctx->call)
        input->ctx->call.left_bags = false;
    tl_context_unlock(input->ctx);
    return count;
}

static bool is_finished(const struct tl_input *input)
{
    struct tl_input_status status = {0};
    if (input->have_sources_ended)
        add_status(input, &status);
    return input->have_sources_ended && !status.queued && !input->has_pieces;
}

bool tl_input_is_finished(struct tl_input *input)
{
    if (!tl_context_lock(input->ctx))
        return false;
    input->ctx->awaits_ends = true;
    bool answer = input->has_shown_end = is_finished(input);
    tl_context_unlock(input->ctx);
    return answer;
}

bool tl_inputs_take_end(struct tl_context *ctx)
{
    bool is_news = false;
    if (!tl_context_lock(ctx))
        return false;
    for (struct tl_input *input = ctx->inputs; input < ctx->inputs + ctx->input_count; input++)
        if (!input->has_shown_end && is_finished(input))
            is_news = input->has_shown_end = true;
    tl_context_unlock(ctx);
    return is_news;
}

char *tl_input_sources(struct tl_input *input)
{
    if (!tl_context_lock(input->ctx))
        return NULL;
    char *text = input->sources ? json_dumps(input->sources, 0) : strdup("[]");
    tl_context_unlock(input->ctx);
    return text;
}

uint64_t tl_input_sent_from(struct tl_input *input, const char *source)
{
    uint64_t sent = 0;
    if (!tl_context_lock(input->ctx))
        return 0;
    TL_EACH(end, input->ends)
        if (strcmp(end->source, source) == 0)
            sent = backlog_of(end).sent + tl_reader_lost(&end->reader);
    tl_context_unlock(input->ctx);
    return sent;
}

// The link whose next bag was written first, so that a busy one starves no other.
static struct tl_reader_end *oldest_end(const struct tl_input *input, int64_t *oldest_ns)
{
    struct tl_reader_end *oldest = NULL;
    TL_EACH(end, input->ends) {
        struct tl_backlog backlog = backlog_of(end);
        if (!backlog.queued)
            continue;
        int64_t written_ns = tl_load(&tl_ring_entry(&end->ring, backlog.first)->written_ns, relaxed);
        if (!oldest || written_ns < *oldest_ns) {
            oldest = end;
            *oldest_ns = written_ns;
        }
    }
    return oldest;
}

struct tl_input *tl_inputs_oldest(struct tl_context *ctx, size_t count)
{
    struct tl_input *oldest = NULL;
    int64_t oldest_ns = 0, written_ns = 0;
    if (!tl_context_lock(ctx))
        return NULL;
    for (struct tl_input *input = ctx->inputs; input < ctx->inputs + count; input++) {
        if (oldest_end(input, &written_ns) && (!oldest || written_ns < oldest_ns)) {
            oldest = input;
            oldest_ns = written_ns;
        }
    }
    tl_context_unlock(ctx);
    return oldest;
}

static void describe_arrival(const struct tl_reader_end *end, const struct tl_held_frames *frames,
                             struct tl_arrival *arrival)
{
    _Static_assert(TL_LENGTH(arrival->surface_ids) == TL_BAG_MAX_FRAMES, "room for all of a bag's frames");
    arrival->written_ns = end->reader.span.queued_ns;
    arrival->dropped = end->dropped;
    arrival->frame_count = frames->count;
    for (size_t i = 0; i < frames->count; i++)
        memcpy(arrival->surface_ids[i], frames->items[i]->info.surface_id, TL_SURFACE_ID_SIZE);
}

static enum tl_read_result take(struct tl_input *input, struct tl_holds *holds, struct tl_bag *bag,
                                struct tl_held_frames *frames, struct tl_arrival *arrival, bool *has_more)
{
    const struct tl_process_call *call = &input->ctx->call;
    struct tl_reader_end *end = input->ends;
    bool is_alone = end && !end->next && !end->is_cut;
    enum tl_read_result result = TL_READ_NOTHING;
    while (result == TL_READ_NOTHING && (is_alone || (end = oldest_end(input, &(int64_t){0})))) {
        // A loop that reads for as long as bags come has not asked to keep them all.
        end->reader.spare = holds;
        end->reader.now_ns = holds == &call->read && !call->read_a_bag ? call->first_read_ns : 0;
        result = tl_reader_next(&end->reader, &input->ctx->holder, bag, frames);
        bag->source = end->source;
        if (result == TL_READ_BAG) {
            uint64_t dropped = tl_load(&end->reader.page->skipped, relaxed) + end->reader.lost_before;
            bag->follows_drop = dropped != end->dropped;
            end->dropped = dropped;
            *has_more = end->reader.left;
            if (TL_OBSERVES)
                input->span = end->reader.span;
            if (arrival)
                describe_arrival(end, frames, arrival);
        }
        if (is_alone)
            break;
    }
    return result;
}

static void keep_frames(struct tl_input *input, struct tl_holds *holds, const struct tl_held_frames *frames)
{
    uint64_t bag = ++input->ctx->bags_held;
    for (size_t i = 0; i < frames->count; i++)
        tl_holds_add(holds, bag, frames->items[i]);
    while (holds == &input->read_outside_calls && holds->bags > TL_MAX(input->last_counted, BAGS_KEPT_OUTSIDE_CALLS))
        tl_holds_pop(holds);
}

int tl_read_arrival(struct tl_input *input, struct tl_bag *bag, struct tl_arrival *arrival, struct tl_error *err)
{
    struct tl_context *ctx = input->ctx;
    if (!tl_context_lock(ctx))
        return tl_context_fail_locked_out(ctx, err);
    struct tl_held_frames frames;
    bool has_more = false;
    struct tl_process_call *call = tl_context_call(ctx);
    struct tl_holds *holds = call ? &call->read : &input->read_outside_calls;
    enum tl_read_result result = take(input, holds, bag, &frames, arrival, &has_more);
    if (result == TL_READ_BAG && frames.count)
        keep_frames(input, holds, &frames);
    if (result == TL_READ_BAG && ctx->is_replica)
        tl_replica_unwrap(input, bag);
    if (result == TL_READ_BAG && call && ctx->captures && !input->is_in_pieces)
        tl_capture_add(call, input, bag);
    if (call) {
        note_read(input, call, result != TL_READ_NOTHING, bag->timestamp_ns);
        call->left_bags = has_more;
    } else if (result == TL_READ_BAG) {
        tl_thread_span = input->span;
    }
    tl_context_unlock(ctx);
    return result == TL_READ_OVER_LIMIT ? tl_fail_frame_limit(err, "read a bag") : result == TL_READ_BAG;
}

int tl_read(struct tl_input *input, struct tl_bag *bag, struct tl_error *err)
{
    return tl_read_arrival(input, bag, NULL, err);
}
