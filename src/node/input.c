// Inputs: the links into a port, and reading from them in order of arrival.
#include <string.h>

#include "node/context.h"

#define BAGS_KEPT_OUTSIDE_CALLS ((size_t)4)

struct tl_input *tl_input(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    char cast[TL_NAME_SIZE];
    tl_name_cast(name, cast);
    for (size_t i = 0; i < ctx->input_count; i++)
        if (strcmp(ctx->inputs[i].name, cast) == 0)
            return &ctx->inputs[i];

    struct tl_choices choices = {.typed = cast};
    for (size_t i = 0; i < ctx->input_count; i++)
        tl_choices_add(&choices, ctx->inputs[i].name);
    tl_fail(err, "%s has no input named %s. Its inputs: %s", ctx->name, cast, tl_choices_text(&choices));
    return NULL;
}

static void free_source(struct tl_source *source)
{
    tl_ring_unmap(&source->ring);
    tl_memory_unmap(source->reader.page, sizeof *source->reader.page);
    free(source);
}

static const char *intern(struct tl_context *ctx, const char *address)
{
    if (!json_object_get(ctx->addresses, address))
        json_object_set_new(ctx->addresses, address, json_string(address));
    return json_string_value(json_object_get(ctx->addresses, address));
}

int tl_input_add_source(struct tl_input *input, int64_t link, const struct tl_wiring *wiring, const char *address,
                        int page_fd, int ring_fd, struct tl_error *err)
{
    const char *interned = intern(input->ctx, address);
    struct tl_source *source = interned ? calloc(1, sizeof *source) : NULL;
    if (!source)
        return tl_fail_errno(err, "cannot link %s to %s", address, input->name);
    *source = (struct tl_source){.link = link, .address = interned, .reader = {&source->ring, NULL, *wiring}};
    source->reader.page = tl_memory_map(page_fd, 0, sizeof *source->reader.page, true, err);
    if (!source->reader.page || tl_ring_map(&source->ring, ring_fd, false, err) < 0) {
        free_source(source);
        return -1;
    }
    TL_APPEND(input->sources, source);
    // Its first bags may have come before this message did.
    tl_context_order(input->ctx, TL_ORDER_WAIT);
    return 0;
}

static struct tl_source *find_source(const struct tl_input *input, int64_t link)
{
    TL_EACH(source, input->sources)
        if (source->link == link)
            return source;
    return NULL;
}

void tl_input_cut_source(struct tl_input *input, int64_t link)
{
    struct tl_source *source = find_source(input, link);
    if (source)
        source->is_cut = true;
    tl_context_order(input->ctx, TL_ORDER_WAIT);
}

void tl_input_remove_source(struct tl_input *input, int64_t link)
{
    struct tl_source *source = find_source(input, link);
    if (!source)
        return;
    TL_REMOVE(input->sources, source);
    free_source(source);
}

static struct tl_backlog backlog_of(struct tl_source *source)
{
    if (!source->ring.header)
        return (struct tl_backlog){.sent = source->sent};
    struct tl_backlog backlog = tl_reader_backlog(&source->reader);
    // This mapping may be all that keeps a stopped stream's ring in memory.
    if (source->is_cut && !backlog.queued) {
        source->sent = backlog.sent;
        tl_reader_catch_up(&source->reader, backlog);
        tl_ring_unmap(&source->ring);
    }
    return backlog;
}

static void survey_input(const struct tl_input *input, struct tl_survey *survey)
{
    TL_EACH(source, input->sources) {
        struct tl_backlog backlog = backlog_of(source);
        survey->arrivals += backlog.sent;
        survey->queued += backlog.queued;
        const struct tl_wiring *wiring = &source->reader.wiring;
        survey->has_lossless_bags |= wiring->lossless && backlog.queued;
        survey->holds_a_writer |= wiring->lossless && backlog.queued == wiring->capacity;
    }
}

struct tl_survey tl_inputs_survey(struct tl_context *ctx)
{
    struct tl_survey survey = {0};
    for (size_t i = 0; i < ctx->input_count; i++) {
        survey_input(&ctx->inputs[i], &survey);
        survey.queued += ctx->inputs[i].has_pieces;
    }
    return survey;
}

void tl_input_note_piece(struct tl_input *input, int64_t timestamp_ns, bool has_more)
{
    struct tl_context *ctx = input->ctx;
    if (!tl_context_lock(ctx))
        return;
    input->has_pieces = has_more;
    if (timestamp_ns != TL_NO_TIME && tl_context_in_call(ctx)) {
        ctx->call.read_a_bag = true;
        ctx->call.last_timestamp_ns = timestamp_ns;
    }
    tl_context_unlock(ctx);
}

uint64_t tl_input_queued(struct tl_input *input)
{
    struct tl_survey survey = {0};
    if (!tl_context_lock(input->ctx))
        return 0;
    survey_input(input, &survey);
    input->last_counted = survey.queued ? survey.queued : input->last_counted;
    tl_context_unlock(input->ctx);
    return survey.queued;
}

uint64_t tl_input_dropped(struct tl_input *input)
{
    struct tl_survey survey = {0};
    if (!tl_context_lock(input->ctx))
        return 0;
    survey_input(input, &survey);
    uint64_t dropped = survey.arrivals - survey.queued;
    TL_EACH(source, input->sources)
        dropped += tl_reader_lost(&source->reader) - tl_load(&source->reader.page->received, relaxed);
    tl_context_unlock(input->ctx);
    return dropped;
}

uint64_t tl_input_sent_from(struct tl_input *input, const char *source)
{
    uint64_t sent = 0;
    if (!tl_context_lock(input->ctx))
        return 0;
    TL_EACH(each, input->sources)
        if (strcmp(each->address, source) == 0)
            sent = backlog_of(each).sent + tl_reader_lost(&each->reader);
    tl_context_unlock(input->ctx);
    return sent;
}

// The link whose next bag was written first, so that a busy one starves no other.
static struct tl_source *oldest_source(const struct tl_input *input)
{
    struct tl_source *oldest = NULL;
    int64_t oldest_ns = 0;
    TL_EACH(source, input->sources) {
        struct tl_backlog backlog = backlog_of(source);
        if (!backlog.queued)
            continue;
        int64_t written_ns = tl_load(&tl_ring_entry(&source->ring, backlog.first)->written_ns, relaxed);
        if (!oldest || written_ns < oldest_ns) {
            oldest = source;
            oldest_ns = written_ns;
        }
    }
    return oldest;
}

static void describe_arrival(const struct tl_source *source, const struct tl_held_frames *frames,
                             struct tl_arrival *arrival)
{
    _Static_assert(TL_LENGTH(arrival->surface_ids) == TL_BAG_MAX_FRAMES, "room for all of a bag's frames");
    arrival->written_ns = source->reader.written_ns;
    arrival->dropped = source->dropped;
    arrival->frame_count = frames->count;
    for (size_t i = 0; i < frames->count; i++)
        memcpy(arrival->surface_ids[i], frames->items[i]->info.surface_id, TL_SURFACE_ID_SIZE);
}

static enum tl_read_result take(struct tl_input *input, struct tl_holds *holds, struct tl_bag *bag,
                                struct tl_held_frames *frames, struct tl_arrival *arrival, bool *has_more)
{
    const struct tl_call *call = &input->ctx->call;
    struct tl_source *source = input->sources;
    bool is_alone = source && !source->next && !source->is_cut;
    enum tl_read_result result = TL_READ_NOTHING;
    while (result == TL_READ_NOTHING && (is_alone || (source = oldest_source(input)))) {
        // A loop that reads for as long as bags come has not asked to keep them all.
        source->reader.spare = holds;
        source->reader.now_ns = holds == &call->read && !call->read_a_bag ? call->first_read_ns : 0;
        result = tl_reader_next(&source->reader, &input->ctx->holder, bag, frames);
        bag->source = source->address;
        if (result == TL_READ_BAG) {
            uint64_t dropped = tl_load(&source->reader.page->skipped, relaxed) + source->reader.lost_before;
            bag->follows_drop = dropped != source->dropped;
            source->dropped = dropped;
            *has_more = source->reader.left;
            if (arrival)
                describe_arrival(source, frames, arrival);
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
    bool in_call = tl_context_in_call(ctx), has_more = false;
    struct tl_holds *holds = in_call ? &ctx->call.read : &input->read_outside_calls;
    enum tl_read_result result = take(input, holds, bag, &frames, arrival, &has_more);
    if (result == TL_READ_BAG && frames.count)
        keep_frames(input, holds, &frames);
    tl_context_unlock(ctx);

    if (result != TL_READ_NOTHING && in_call) {
        ctx->call.read_a_bag = true;
        ctx->call.last_timestamp_ns = bag->timestamp_ns;
    }
    if (in_call)
        ctx->call.left_bags = has_more;
    return result == TL_READ_OVER_LIMIT ? tl_fail_holding_too_much(err, "read a bag") : result == TL_READ_BAG;
}

int tl_read(struct tl_input *input, struct tl_bag *bag, struct tl_error *err)
{
    return tl_read_arrival(input, bag, NULL, err);
}
