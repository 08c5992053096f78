#include "node/view.h"

#include "node/control.h"

static struct tl_frame *find(struct tl_frame *frame, enum tl_format format)
{
    while (frame && frame->layout.format != format)
        frame = frame->next_view;
    return frame;
}

static struct tl_frame *make_view(struct tl_context *ctx, const struct tl_frame *frame, enum tl_format format,
                                  struct tl_error *err)
{
    if (frame->layout.format == TL_FORMAT_BYTES || format == TL_FORMAT_BYTES) {
        tl_fail(err, format == TL_FORMAT_BYTES ? "%s is an image, not an array" : "%s is an array, not an image",
                frame->info.surface_id);
        return NULL;
    }
    struct tl_layout layout = tl_layout_as(&frame->layout, format);
    return tl_holder_make_view(&ctx->holder, &layout, err);
}

// With the lock held, which it gives up while it converts. So another thread may add the same view meanwhile.
static struct tl_frame *convert(struct tl_context *ctx, struct tl_frame *frame, enum tl_format format,
                                struct tl_error *err)
{
    struct tl_frame *stale = find(frame, format), *view = stale ? stale : make_view(ctx, frame, format, err);
    if (!view)
        return NULL;
    bool may_change = frame->unsent;
    struct tl_image source = tl_image_at(&frame->layout, frame->pixels);
    struct tl_image target = tl_image_at(&view->layout, view->pixels);
    tl_context_unlock(ctx);
    int status = tl_image_convert(&source, &target, err);
    tl_context_lock(ctx);

    view->is_stale = may_change || status < 0;
    if (!stale && find(frame, format)) {
        tl_holder_release(view);
    } else if (!stale) {
        view->next_view = frame->next_view;
        frame->next_view = view;
    }
    return status < 0 ? NULL : find(frame, format);
}

struct tl_frame *tl_frame_as(struct tl_frame *frame, enum tl_format format, struct tl_error *err)
{
    struct tl_context *ctx = tl_frame_context(frame);
    if (!tl_context_lock(ctx)) {
        tl_context_fail_locked_out(ctx, err);
        return NULL;
    }
    struct tl_frame *view = find(frame, format);
    if (!tl_holder_pixels(frame, err))
        view = NULL;
    else if (view != frame && (!view || view->is_stale))
        view = convert(ctx, frame, format, err);
    tl_context_unlock(ctx);
    return view;
}

void tl_frame_drop_views(struct tl_frame *frame)
{
    if (frame->next_view)
        tl_context_plan_trim(tl_frame_context(frame));
    for (struct tl_frame *view = NULL; (view = frame->next_view);) {
        frame->next_view = view->next_view;
        view->next_view = NULL;
        tl_holder_release(view);
    }
}

int tl_frame_view(struct tl_frame *frame, enum tl_format format, struct tl_image *view, struct tl_error *err)
{
    const struct tl_frame *found = tl_frame_as(frame, format, err);
    if (found)
        *view = tl_image_at(&found->layout, found->pixels);
    return found ? 0 : -1;
}

const uint8_t *tl_frame_pixels(struct tl_frame *frame, struct tl_error *err)
{
    const struct tl_frame *found = tl_frame_as(frame, TL_FORMAT_RGBA, err);
    return found ? found->pixels : NULL;
}
