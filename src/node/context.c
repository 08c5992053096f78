#include "node/context.h"

#include <string.h>

#include "base/error_code.h"

_Thread_local uint64_t tl_current_task;
_Thread_local struct tl_span tl_thread_span;

const char *tl_node_stream_name(const struct tl_context *ctx)
{
    return ctx->stream;
}

const char *tl_node_id(const struct tl_context *ctx)
{
    return ctx->node_id;
}

const char *tl_node_name(const struct tl_context *ctx)
{
    return ctx->name;
}

const char *tl_runtime_id(const struct tl_context *ctx)
{
    return ctx->runtime_id;
}

int64_t tl_stream_began_ns(const struct tl_context *ctx)
{
    return ctx->stream_began_ns;
}

void tl_declare_unpaced(struct tl_context *ctx)
{
    ctx->is_unpaced = true;
}

// The index of the port of that name, or -1.
static ptrdiff_t find_port(const struct tl_context *ctx, bool is_input, const char *name, struct tl_error *err)
{
    char cast[TL_NAME_SIZE];
    tl_name_cast(name, cast);
    size_t count = is_input ? ctx->input_count : ctx->output_count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(is_input ? ctx->inputs[i].name : ctx->outputs[i].name, cast) == 0)
            return (ptrdiff_t)i;

    struct tl_choices choices = {.typed = cast};
    for (size_t i = 0; i < (is_input ? ctx->own_inputs : ctx->own_outputs); i++)
        tl_choices_add(&choices, is_input ? ctx->inputs[i].name : ctx->outputs[i].name);
    const char *kind = is_input ? "input" : "output";
    return tl_fail(err, "%s has no %s named %s. Its %ss: %s", ctx->name, kind, cast, kind, tl_choices_text(&choices));
}

struct tl_input *tl_input(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    ptrdiff_t index = find_port(ctx, true, name, err);
    return index < 0 ? NULL : &ctx->inputs[index];
}

struct tl_output *tl_output(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    ptrdiff_t index = find_port(ctx, false, name, err);
    return index < 0 ? NULL : &ctx->outputs[index];
}

size_t tl_input_link_count(struct tl_input *input)
{
    return input->link_count;
}

bool tl_input_is_linked(struct tl_input *input)
{
    return input->link_count > 0;
}

bool tl_output_is_linked(struct tl_output *output)
{
    return output->is_linked;
}

bool tl_check_is_linked(const struct tl_context *ctx, const char *port)
{
    for (const char *at = ctx->linked_ports; *at; at += *at == ',') {
        size_t size = strcspn(at, ",");
        if (size == strlen(port) && strncmp(at, port, size) == 0)
            return true;
        at += size;
    }
    return false;
}

void tl_count_lost(struct tl_context *ctx, uint64_t count)
{
    if (ctx->page)
        atomic_fetch_add_explicit(&ctx->page->lost_at_source, count, memory_order_relaxed);
}

void tl_context_order(struct tl_context *ctx, enum tl_order order)
{
    enum tl_order current = atomic_load(&ctx->order);
    while (current < order && !atomic_compare_exchange_weak(&ctx->order, &current, order))
        continue;
    eventfd_write(ctx->wake_fd, 1);
}

void tl_context_alert(struct tl_context *ctx)
{
    if (!atomic_exchange(&ctx->is_alerted, true))
        tl_context_order(ctx, TL_ORDER_WAIT);
}

void tl_finish(struct tl_context *ctx)
{
    tl_context_order(ctx, TL_ORDER_STOP);
}

void tl_context_note_exception(struct tl_context *ctx, const struct tl_error *err)
{
    tl_text_copy(ctx->page->last_exception, sizeof ctx->page->last_exception, err->message);
}

void tl_note_exception_place(struct tl_context *ctx, const char *place)
{
    tl_text_copy(ctx->page->exception_place, sizeof ctx->page->exception_place, place);
}

int64_t tl_context_default_time(struct tl_context *ctx, int64_t now_ns)
{
    const struct tl_process_call *call = tl_context_call(ctx);
    return call && call->read_a_bag ? call->last_timestamp_ns : now_ns;
}

int tl_context_fail_locked_out(const struct tl_context *ctx, struct tl_error *err)
{
    if (ctx->is_forked)
        return tl_fail(err, "a forked child cannot use its node's ports or frames: hand its results to the parent");
    return tl_fail(err, "ports and frames cannot be used while a stream is being checked");
}

int tl_fail_frame_limit(struct tl_error *err, const char *doing)
{
    return tl_fail_as(err, TL_ERR_FRAME_LIMIT,
                      "cannot %s: this node would hold more than 256 frames or 1 GiB of them. Let go of old frames "
                      "and the arrays made from them, or keep copies of their pixels",
                      doing);
}

void tl_context_plan_trim(struct tl_context *ctx)
{
    ctx->trim_pause_ns = TL_TRIM_PERIOD_NS;
    if (tl_load(&ctx->trim_due_ns, relaxed) != TL_NEVER && !ctx->is_trim_put_off)
        return;
    ctx->is_trim_put_off = false;
    atomic_store(&ctx->trim_due_ns, tl_now_ns() + TL_TRIM_PERIOD_NS);
    if (!pthread_equal(pthread_self(), ctx->main_thread))
        tl_context_order(ctx, TL_ORDER_WAIT);
}

void tl_context_close(struct tl_context *ctx)
{
    tl_holds_free(&ctx->call.read);
    tl_holds_free(&ctx->call.made);
    tl_holder_free(&ctx->holder);
    tl_memory_unmap(ctx->page, sizeof *ctx->page);
    tl_channel_close(&ctx->control);
    json_decref(ctx->addresses);
    free(ctx->repeats);
}
