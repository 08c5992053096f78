#include "node/capture.h"

#include <sys/mman.h>

// A quarter of what the node may hold.
#define FRAMES_KEPT (TL_HOLD_MAX_FRAMES / 4)
#define BYTES_KEPT (TL_HOLD_MAX_BYTES / 4)
#define UNTRIMMED_SIZE (256 * TL_KIB)

static void set_size(struct tl_context *ctx, size_t size)
{
    tl_store(&ctx->capture->size, (uint32_t)size, relaxed);
    if (size > UNTRIMMED_SIZE)
        tl_context_plan_trim(ctx);
}

void tl_capture_add(struct tl_process_call *call, const struct tl_input *input, const struct tl_bag *bag)
{
    struct tl_context *ctx = input->ctx;
    struct tl_capture *capture = ctx->capture;
    struct tl_captured_bag about = {bag->timestamp_ns, (uint32_t)bag->size, (uint32_t)(input - ctx->inputs)};
    size_t at = call == &ctx->call ? tl_load(&capture->size, relaxed) : call->captured.size;
    if (at + sizeof about + bag->size > sizeof capture->bags) {
        tl_bump(&capture->left_out, call == &ctx->call);
        call->left_out++;
    } else if (call == &ctx->call) {
        tl_copy_racily(capture->bags + at, &about, sizeof about);
        tl_copy_racily(capture->bags + at + sizeof about, bag->data, bag->size);
        set_size(ctx, at + sizeof about + bag->size);
    } else if (!call->is_background) {
        tl_buffer_add(&call->captured, &about, sizeof about);
        tl_buffer_add(&call->captured, bag->data, bag->size);
    }
}

void tl_capture_show(struct tl_context *ctx, const struct tl_process_call *call)
{
    size_t shown = call == ctx->shown_call ? tl_load(&ctx->capture->size, relaxed) : 0;
    ctx->shown_call = call;
    if (shown < call->captured.size)
        tl_copy_racily(ctx->capture->bags + shown, call->captured.data + shown, call->captured.size - shown);
    set_size(ctx, call->captured.size);
    tl_store(&ctx->capture->left_out, call->left_out, relaxed);
}

static size_t bytes_held(const struct tl_holds *holds)
{
    size_t bytes = 0;
    for (size_t i = 0; i < holds->count; i++)
        bytes += tl_holds_at(holds, i)->size;
    return bytes;
}

void tl_capture_keep(struct tl_context *ctx, struct tl_process_call *call, const struct tl_error *failure)
{
    if (call != &ctx->call)
        tl_capture_show(ctx, call);
    ctx->shown_call = NULL;
    tl_text_copy(ctx->capture->reason, sizeof ctx->capture->reason, failure->message);
    tl_store(&ctx->capture->failed_ns, tl_now_ns(), relaxed);
    // Pairs with the runtime's acquires around its copy: it sees this capture whole, or that the other is in use again.
    uint32_t count = atomic_fetch_add(&ctx->page->failed_calls, 1) + 1;
    ctx->capture = &ctx->captures[count % 2];
    tl_capture_begin(ctx);

    struct tl_holds earlier = ctx->failed_call_frames;
    ctx->failed_call_frames = call->read;
    call->read = earlier;
    tl_holds_clear(&call->read);
    while (ctx->failed_call_frames.count > FRAMES_KEPT || bytes_held(&ctx->failed_call_frames) > BYTES_KEPT)
        tl_holds_pop(&ctx->failed_call_frames);
}

void tl_capture_trim(struct tl_context *ctx)
{
    if (atomic_load(&ctx->tasks.calls))
        return;
    tl_capture_begin(ctx);
    madvise((char *)ctx->capture + UNTRIMMED_SIZE, TL_CAPTURE_SIZE - UNTRIMMED_SIZE, MADV_REMOVE);
}
