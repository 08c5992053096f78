// display/ has DisplayWindow. This file is the node, window.c makes the SDL calls, and keep_loaded.c serves ASan.
#include <string.h>

#include "common/builtins.h"
#include "display/window.h"

// Between frames, on a display whose events cannot wake the node.
#define POLL_INTERVAL_NS (50 * TL_MILLISECOND)

struct display_window {
    struct tl_input *video;
    struct tl_bag bag;
    struct tl_sdl_window *window; // NULL with no display
};

static const char *const scalings[] = {
    [TL_SCALING_FIT] = "fit",
    [TL_SCALING_FILL] = "fill",
    [TL_SCALING_STRETCH] = "stretch",
    NULL,
};

static struct tl_sdl_params window_params(const struct tl_context *ctx)
{
    struct tl_sdl_params params = {
        .title = tl_config_has(ctx, "title") ? tl_config_text(ctx, "title") : tl_node_name(ctx),
        .width = (int)tl_config_int(ctx, "width"),
        .height = (int)tl_config_int(ctx, "height"),
    };
    for (enum tl_scaling each = TL_SCALING_FIT; each <= TL_SCALING_STRETCH; each++)
        if (strcmp(scalings[each], tl_config_text(ctx, "scaling")) == 0)
            params.scaling = each;
    return params;
}

static int on_config(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)err;
    struct display_window *self = state;
    if (!self->window)
        return 0;
    struct tl_sdl_params params = window_params(ctx);
    tl_sdl_restyle(self->window, &params);
    tl_call_at(ctx, tl_now_ns()); // to paint it, though no frame may come
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct display_window *self = state;
    self->video = tl_input(ctx, "video", err);
    if (!self->video)
        return -1;

    static const char *const live[] = {"title", "scaling", NULL};
    tl_on_config(ctx, on_config, live);

    struct tl_error why;
    if (tl_sdl_connect(&why) < 0) {
        tl_log(ctx, TL_WARN, "no display (%s), so there is no window; `tatolab exchange` saves frames as PNG files",
               why.message);
        return 0;
    }

    struct tl_sdl_params params = window_params(ctx);
    self->window = tl_sdl_open(&params, err);
    if (!self->window) {
        tl_sdl_disconnect();
        return -1;
    }
    return 0;
}

static int update(struct tl_context *ctx, struct display_window *self, struct tl_error *err)
{
    int result = tl_sdl_update(self->window, err);
    if (tl_sdl_is_closed(self->window)) {
        tl_log(ctx, TL_INFO, "the window was closed");
        tl_finish(ctx);
    }
    return result;
}

static int start(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct display_window *self = state;
    if (!self->window)
        return 0;

    int fd = tl_sdl_fd(self->window);
    if (fd >= 0)
        tl_watch_fd(ctx, fd);
    else
        tl_set_interval(ctx, POLL_INTERVAL_NS);
    return update(ctx, self, err);
}

// The bag is checked with no display too, so that a wrong link shows wherever the stream runs.
static int take_frame(struct tl_context *ctx, struct display_window *self, struct tl_error *err)
{
    int got = tl_read(self->video, &self->bag, err);
    if (got <= 0)
        return got;

    struct tl_value id;
    if (!tl_bag_get(&self->bag, "surface_id", &id) || id.type != TL_TEXT)
        return tl_fail(err, "a bag from %s is not a frame: it has no surface_id. Link a video output to this window",
                       self->bag.source);
    struct tl_frame *frame = tl_frame_open(ctx, id.data, id.size, err);
    if (!frame)
        return tl_fail(err, "cannot show a bag from %s: %s", self->bag.source, err->message);

    int result = self->window ? tl_sdl_set_frame(self->window, frame, err) : 0;
    tl_frame_release(frame);
    return result;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct display_window *self = state;
    int result = take_frame(ctx, self, err);
    if (self->window && update(ctx, self, result < 0 ? NULL : err) < 0)
        return -1;
    return result;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)err;
    struct display_window *self = state;
    if (self->window) {
        tl_watch_fd(ctx, -1);
        tl_sdl_close(self->window);
        tl_sdl_disconnect();
    }
    tl_bag_free(&self->bag);
    return 0;
}

static const struct tl_port inputs[] = {
    {.name = "video", .delivery = TL_NEWEST, .help = "The frames to show"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "title", .type = TL_CONFIG_TEXT, .help = "The window's title, in place of the node's name"},
    {.name = "width",
     .type = TL_CONFIG_INT,
     .fallback = "1280",
     .min = 1,
     .max = 16384,
     .help = "The window's width when it opens"},
    {.name = "height",
     .type = TL_CONFIG_INT,
     .fallback = "720",
     .min = 1,
     .max = 16384,
     .help = "The window's height when it opens"},
    {.name = "scaling",
     .type = TL_CONFIG_TEXT,
     .fallback = "fit",
     .choices = scalings,
     .help = "Whether a frame of another shape gets black bars, is cropped or is distorted"},
    {0},
};

static const struct tl_node_class tl_display_window = {
    .name = "DisplayWindow",
    .help = "Shows video in a window. With no display it warns once and discards the frames.",
    .execution = TL_REACTIVE,
    .inputs = inputs,
    .config = config,
    .state_size = sizeof(struct display_window),
    .setup = setup,
    .start = start,
    .process = process,
    .teardown = teardown,
};
TL_BUILTIN(tl_display_window);
