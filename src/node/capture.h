// Keeps what each call reads, and the last call that failed: see shm/capture.h. Only for a context with `captures`.
#pragma once

#include "node/context.h"

// As a plain call begins.
static inline void tl_capture_begin(struct tl_context *ctx)
{
    tl_store(&ctx->capture->size, 0, relaxed);
    tl_store(&ctx->capture->left_out, 0, relaxed);
}

// These need the lock.

void tl_capture_add(struct tl_process_call *call, const struct tl_input *input, const struct tl_bag *bag);
// Calls that overlap each keep their own bags. This makes one of them the call under way.
void tl_capture_show(struct tl_context *ctx, const struct tl_process_call *call);
// Takes the frames that the call has read.
void tl_capture_keep(struct tl_context *ctx, struct tl_process_call *call, const struct tl_error *failure);
// Between calls: gives back the memory that large bags took.
void tl_capture_trim(struct tl_context *ctx);
