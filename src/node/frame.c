// Frames, as a node sees them: the holder's references, under the lock and within the limits.
#include "node/control.h"
#include "node/task.h"
#include "node/view.h"

static struct tl_frame *make(struct tl_context *ctx, const struct tl_layout *layout, int64_t timestamp_ns,
                             struct tl_error *err)
{
    struct tl_process_call *call = tl_context_call(ctx);
    size_t size = tl_layout_size(layout, err);
    if (!size)
        return NULL;
    // One call may send a whole clip. The node did not ask to keep those frames, so they are not held against it.
    while (call && call->made.count && !tl_holder_has_room(&ctx->holder, 1, size) &&
           !tl_holds_at(&call->made, 0)->unsent)
        tl_holds_pop(&call->made);
    while (call && call->read.bags > 1 && !tl_holder_has_room(&ctx->holder, 1, size))
        tl_holds_pop(&call->read);
    if (!tl_holder_has_room(&ctx->holder, 1, size)) {
        tl_fail_frame_limit(err, "make a frame");
        return NULL;
    }
    if (timestamp_ns == TL_NO_TIME)
        timestamp_ns = tl_context_default_time(ctx, tl_now_ns());
    struct tl_frame *frame = tl_holder_make(&ctx->holder, layout, timestamp_ns, err);
    tl_context_plan_trim(ctx);
    if (frame)
        frame->users++;
    if (frame && call) {
        tl_holds_add(&call->made, ++ctx->bags_held, tl_holder_hold(&ctx->holder, frame->surface, NULL));
        tl_task_trim(call);
    }
    return frame;
}

struct tl_frame *tl_frame_new_as(struct tl_context *ctx, const struct tl_layout *layout, int64_t timestamp_ns,
                                 struct tl_error *err)
{
    if (!tl_context_lock(ctx)) {
        tl_context_fail_locked_out(ctx, err);
        return NULL;
    }
    struct tl_frame *frame = make(ctx, layout, timestamp_ns, err);
    tl_context_unlock(ctx);
    return frame;
}

struct tl_frame *tl_frame_new(struct tl_context *ctx, uint32_t width, uint32_t height, int64_t timestamp_ns,
                              struct tl_error *err)
{
    return tl_frame_new_as(ctx, &(struct tl_layout){TL_FORMAT_RGBA, width, height}, timestamp_ns, err);
}

struct tl_frame *tl_frame_from_image(struct tl_context *ctx, const struct tl_image *image, int64_t timestamp_ns,
                                     struct tl_error *err)
{
    struct tl_frame *frame = tl_frame_new_as(ctx, &image->layout, timestamp_ns, err);
    if (!frame)
        return NULL;
    struct tl_image canvas = tl_image_at(&frame->layout, frame->pixels);
    if (tl_image_convert(image, &canvas, err) == 0)
        return frame;
    tl_frame_release(frame);
    return NULL;
}

struct tl_frame *tl_frame_open(struct tl_context *ctx, const char *surface_id, size_t size, struct tl_error *err)
{
    struct tl_surface_id id;
    if (!tl_surface_id_parse(surface_id, size, &id)) {
        tl_fail(err, "\"%.*s\" is not a surface ID, such as 7#4815162342108151623", (int)TL_MIN(size, (size_t)40),
                surface_id);
        return NULL;
    }
    if (!tl_context_lock(ctx)) {
        tl_context_fail_locked_out(ctx, err);
        return NULL;
    }
    struct tl_frame *frame = tl_holder_hold_id(&ctx->holder, id, err);
    if (frame && frame->references == 1 && !tl_holder_has_room(&ctx->holder, 0, 0)) {
        tl_holder_release(frame);
        tl_fail_frame_limit(err, "open a frame");
        frame = NULL;
    }
    if (frame)
        frame->users++;
    tl_context_unlock(ctx);
    return frame;
}

struct tl_frame *tl_frame_from_bag(struct tl_context *ctx, const struct tl_bag *bag, struct tl_error *err)
{
    struct tl_value id;
    if (tl_bag_get(bag, "surface_id", &id) && id.type == TL_TEXT)
        return tl_frame_open(ctx, id.data, id.size, err);
    tl_fail(err, "a bag%s%s is not video: it has no `surface_id`", bag->source ? " from " : "",
            bag->source ? bag->source : "");
    return NULL;
}

void tl_frame_release(struct tl_frame *frame)
{
    struct tl_context *ctx = frame ? tl_frame_context(frame) : NULL;
    if (!ctx || !tl_context_lock(ctx))
        return;
    if (!--frame->users)
        tl_frame_drop_views(frame);
    tl_holder_release(frame);
    tl_context_unlock(ctx);
}

const struct tl_frame_info *tl_frame_info(const struct tl_frame *frame)
{
    return &frame->info;
}

const struct tl_layout *tl_frame_layout(const struct tl_frame *frame)
{
    return &frame->layout;
}

uint8_t *tl_frame_canvas(struct tl_frame *frame)
{
    struct tl_context *ctx = tl_frame_context(frame);
    if (!tl_context_lock(ctx))
        return NULL;
    uint8_t *pixels = frame->unsent ? frame->pixels : NULL;
    tl_context_unlock(ctx);
    return pixels;
}

void tl_pack_frame(struct tl_bag *bag, const struct tl_frame *frame, size_t extra)
{
    tl_pack_map(bag, 5 + extra);
    tl_pack_text(bag, "surface_id");
    tl_pack_text(bag, frame->info.surface_id);
    tl_pack_text(bag, "width");
    tl_pack_int(bag, frame->info.width);
    tl_pack_text(bag, "height");
    tl_pack_int(bag, frame->info.height);
    tl_pack_text(bag, "format");
    tl_pack_text(bag, tl_format_name(frame->layout.format));
    tl_pack_text(bag, "timestamp_ns");
    tl_pack_int(bag, frame->info.timestamp_ns);
}
