// A node's identity and its ways to end.
#include "node/context.h"

#include <string.h>
#include <sys/eventfd.h>

#include "wire/json.h"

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
    eventfd_write(ctx->bell, 1);
}

void tl_finish(struct tl_context *ctx)
{
    tl_context_order(ctx, TL_ORDER_STOP);
}

void tl_context_note_exception(struct tl_context *ctx, const struct tl_error *err)
{
    tl_text_copy(ctx->page->last_exception, sizeof ctx->page->last_exception, err->message);
}

void tl_abort(struct tl_context *ctx, const struct tl_error *err)
{
    if (!tl_context_lock(ctx))
        return;
    // Said at once: the main thread may never return from the hook that it is in.
    if (!atomic_exchange(&ctx->has_failed, true)) {
        tl_context_note_exception(ctx, err);
        tl_mail_send(ctx, json_pack("{sssoso*}", "op", "failed", "reason", tl_json_text(err->message), "trace",
                                    err->trace ? tl_json_text(err->trace) : NULL));
    }
    tl_context_unlock(ctx);
    tl_context_order(ctx, TL_ORDER_STOP);
}

void tl_send_report(struct tl_context *ctx, const char *json)
{
    if (!tl_context_lock(ctx))
        return;
    tl_mail_send(ctx, json_pack("{ssso}", "op", "report", "report", json_loads(json, 0, NULL)));
    tl_context_unlock(ctx);
}

bool tl_is_ending(struct tl_context *ctx)
{
    if (tl_context_has_mail(ctx) && tl_context_lock(ctx))
        tl_context_unlock(ctx);
    return atomic_load(&ctx->order) >= TL_ORDER_DRAIN;
}

int64_t tl_context_default_time(const struct tl_context *ctx, int64_t now_ns)
{
    return tl_context_in_call(ctx) && ctx->call.read_a_bag ? ctx->call.last_timestamp_ns : now_ns;
}

int tl_context_fail_locked_out(const struct tl_context *ctx, struct tl_error *err)
{
    if (ctx->is_forked)
        return tl_fail(err, "a forked child cannot use its node's ports or frames: hand its results to the parent");
    return tl_fail(err, "ports and frames cannot be used while a stream is being checked");
}
