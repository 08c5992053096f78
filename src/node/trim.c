// Giving back the memory that a burst left behind, also when the node has gone quiet since.
#include "node/context.h"

void tl_trim_plan(struct tl_context *ctx)
{
    ctx->trim_pause_ns = TL_TRIM_PERIOD_NS;
    if (tl_load(&ctx->trim_due_ns, relaxed) != TL_NEVER && !ctx->is_trim_put_off)
        return;
    ctx->is_trim_put_off = false;
    atomic_store(&ctx->trim_due_ns, tl_now_ns() + TL_TRIM_PERIOD_NS);
    if (!pthread_equal(pthread_self(), ctx->main_thread))
        tl_context_order(ctx, TL_ORDER_WAIT);
}

void tl_trim(struct tl_context *ctx)
{
    if (!tl_context_lock(ctx))
        return;
    bool has_excess = false;
    size_t kept_for_taps = 0;
    for (size_t i = 0; i < ctx->output_count; i++) {
        struct tl_writer *writer = &ctx->outputs[i].writer;
        tl_writer_trim(writer);
        has_excess |= tl_writer_has_excess(writer);
        kept_for_taps += writer->holds.count;
    }
    has_excess |= tl_holder_trim(&ctx->holder, tl_now_ns()) > kept_for_taps;
    // No one says when a reader lets go. Looking ever more rarely costs an idle node next to nothing.
    atomic_store(&ctx->trim_due_ns, has_excess ? tl_now_ns() + ctx->trim_pause_ns : TL_NEVER);
    ctx->is_trim_put_off = ctx->trim_pause_ns > TL_TRIM_PERIOD_NS;
    ctx->trim_pause_ns *= 2;
    tl_context_unlock(ctx);
}
