// TestPatternSource: colour bars or a moving shape, with no library.
#include <math.h>
#include <string.h>

#include "common/builtins.h"
#include "common/video_bag.h"

#define TURN_NS (2 * TL_SECOND)
#define SHAPE_SHARE 0.03

struct pixel {
    uint8_t red, green, blue, alpha;
};

struct test_pattern {
    struct tl_output *video;
    struct tl_bag bag;
    size_t width, height;
    bool moves;
    int64_t start_ns;
};

static void fill(struct pixel *row, size_t count, struct pixel color)
{
    for (size_t x = 0; x < count; x++)
        row[x] = color;
}

static void repeat_row(struct pixel *first, size_t count, size_t rows, size_t stride)
{
    for (size_t y = 1; y < rows; y++)
        memcpy(first + y * stride, first, count * sizeof *first);
}

static void draw_bars(const struct test_pattern *self, struct pixel *pixels)
{
    static const struct pixel bars[8] = {
        {255, 255, 255, 255}, {255, 255, 0, 255}, {0, 255, 255, 255}, {0, 255, 0, 255},
        {255, 0, 255, 255},   {255, 0, 0, 255},   {0, 0, 255, 255},   {0, 0, 0, 255},
    };
    for (size_t x = 0; x < self->width; x++)
        pixels[x] = bars[x * 8 / self->width];
    repeat_row(pixels, self->width, self->height, self->width);
}

// How far along its track the shape is, from 0 to 1. It goes out, rests, comes back and rests.
static double progress(int64_t elapsed_ns)
{
    double part = (double)(elapsed_ns % TURN_NS) / (double)TURN_NS;
    const double turns[4] = {part, 1, 1 - part, 0};
    return turns[elapsed_ns / TURN_NS % 4];
}

static size_t fit(double size, size_t room)
{
    return (size_t)fmin(fmax(round(size), 1), (double)room);
}

// The shape is a square where one fits, and travels along the frame's longer side.
static void draw_motion(const struct test_pattern *self, struct pixel *pixels, int64_t elapsed_ns)
{
    bool wide = self->width >= self->height;
    size_t track = wide ? self->width : self->height;
    size_t lane = wide ? self->height : self->width;
    double area = SHAPE_SHARE * (double)(track * lane);
    size_t breadth = fit(sqrt(area), lane);
    size_t length = fit(area / (double)breadth, track);
    size_t along = (size_t)lround(progress(elapsed_ns) * (double)(track - length));
    size_t across = (lane - breadth) / 2;

    fill(pixels, self->width, (struct pixel){24, 32, 48, 255});
    repeat_row(pixels, self->width, self->height, self->width);

    struct pixel *corner = pixels + (wide ? across * self->width + along : along * self->width + across);
    fill(corner, wide ? length : breadth, (struct pixel){255, 255, 255, 255});
    repeat_row(corner, wide ? length : breadth, wide ? breadth : length, self->width);
}

static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)state;
    return tl_video_check_size(tl_config_int(ctx, "width"), tl_config_int(ctx, "height"), err);
}

static int take_config(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct test_pattern *self = state;
    if (check(ctx, state, err) < 0)
        return -1;
    self->width = (size_t)tl_config_int(ctx, "width");
    self->height = (size_t)tl_config_int(ctx, "height");
    self->moves = strcmp(tl_config_text(ctx, "pattern"), "motion") == 0;
    tl_set_interval(ctx, llround((double)TL_SECOND / tl_config_float(ctx, "fps")));
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct test_pattern *self = state;
    // Not `fps`: the next tick is already planned, and may be far off.
    static const char *const live[] = {"width", "height", "pattern", NULL};
    tl_on_config(ctx, take_config, live);
    self->video = tl_output(ctx, "video", err);
    return self->video ? take_config(ctx, state, err) : -1;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct test_pattern *self = state;
    if (!tl_output_is_read(self->video))
        return 0;

    int64_t now = tl_now_ns();
    if (!self->start_ns)
        self->start_ns = now;
    struct tl_frame *frame = tl_frame_new(ctx, (uint32_t)self->width, (uint32_t)self->height, now, err);
    if (!frame)
        return -1;

    struct pixel *pixels = (struct pixel *)tl_frame_canvas(frame);
    if (self->moves)
        draw_motion(self, pixels, now - self->start_ns);
    else
        draw_bars(self, pixels);
    tl_video_bag_start(&self->bag, frame, TL_SRGB, 0);
    tl_write(self->video, &self->bag, now);
    tl_frame_release(frame);
    return 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct test_pattern *self = state;
    tl_bag_free(&self->bag);
    return 0;
}

static const struct tl_port outputs[] = {
    {.name = "video", .help = "The pattern's frames"},
    {0},
};

static const char *const patterns[] = {"bars", "motion", NULL};

static const struct tl_config_field config[] = {
    {.name = "width", .type = TL_CONFIG_INT, .fallback = "1280", .min = 1, .max = 16384, .help = "Width in pixels"},
    {.name = "height", .type = TL_CONFIG_INT, .fallback = "720", .min = 1, .max = 16384, .help = "Height in pixels"},
    {.name = "fps", .type = TL_CONFIG_FLOAT, .fallback = "30", .min = 0.001, .max = 100000, .help = "Frames a second"},
    {.name = "pattern",
     .type = TL_CONFIG_TEXT,
     .fallback = "bars",
     .choices = patterns,
     .help = "Still colour bars, or a shape that moves for 2 s and then rests for 2 s"},
    {0},
};

static const struct tl_node_class tl_test_pattern_source = {
    .name = "TestPatternSource",
    .help = "Makes video without a camera.",
    .execution = TL_CONTINUOUS,
    .outputs = outputs,
    .config = config,
    .state_size = sizeof(struct test_pattern),
    .check = check,
    .setup = setup,
    .process = process,
    .teardown = teardown,
};
TL_BUILTIN(tl_test_pattern_source);
