// The node's end of its control socket, and the context's lock. The messages are in docs/internals/protocols.md.
#pragma once

#include "node/context.h"

// These four need the lock. The first handles every message that has arrived, and the second takes `body`.
void tl_control_receive(struct tl_context *ctx);
void tl_control_send(struct tl_context *ctx, json_t *body);
int tl_control_rewire_input(struct tl_input *input, const struct tl_link_message *message, struct tl_error *err);
// The same text, kept for good. NULL when out of memory.
const char *tl_control_intern(struct tl_context *ctx, const char *address);

// The order, after any messages that are pending.
enum tl_order tl_control_order(struct tl_context *ctx);

static inline bool tl_control_is_pending(const struct tl_context *ctx)
{
    return ctx->page && tl_load(&ctx->page->messages_sent, relaxed) != tl_load(&ctx->messages_seen, relaxed);
}

// Also handles pending messages, so links come and go even while a hook runs for long. False in a check, and in the
// child of a fork, which must leave shared memory alone.
static inline bool tl_context_lock(struct tl_context *ctx)
{
    if (ctx->is_forked || !ctx->page)
        return false;
    pthread_mutex_lock(&ctx->lock);
    if (tl_control_is_pending(ctx))
        tl_control_receive(ctx);
    return true;
}

static inline void tl_context_unlock(struct tl_context *ctx)
{
    tl_store(&ctx->page->frames_held, ctx->holder.count - TL_MIN(ctx->holder.count, ctx->failed_call_frames.count),
             relaxed);
    pthread_mutex_unlock(&ctx->lock);
}
