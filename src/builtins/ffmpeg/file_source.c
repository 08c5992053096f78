#include <inttypes.h>

#include "common/builtins.h"
#include "common/path.h"
#include "ffmpeg/converter.h"
#include "ffmpeg/library_log.h"
#include "ffmpeg/video_reader.h"

// How long the load, and then each call, may search a damaged file for a picture.
#define CHECK_PATIENCE_NS (3 * TL_SECOND)
#define CALL_PATIENCE_NS (100 * TL_MILLISECOND)

struct file_source {
    char path[PATH_MAX];
    bool realtime, loop;
    struct tl_output *video;
    struct tl_converter *converter;

    // One pass through the file.
    struct tl_video_reader *reader;
    struct tl_picture picture; // the latest
    int64_t start_ns;          // the stamp of position 0; itself 0 until the very first picture
    int64_t counted_lost;
    bool is_repeat;
    bool warned;

    // A picture is converted ahead, so that it is sent on time however long that takes.
    bool waiting;
    struct tl_frame *frame; // NULL when nothing read the output
    struct tl_bag bag;
};

static int cannot_play(const struct file_source *self, struct tl_error *err)
{
    return tl_fail(err, "cannot play %s: %s", self->path, err->message);
}

static int no_pictures(const struct file_source *self, struct tl_error *err)
{
    return tl_fail(err,
                   "cannot play %s: it is not video, or so damaged that no picture can be decoded. Try another copy",
                   self->path);
}

static int open_file(struct file_source *self, struct tl_error *err)
{
    tl_video_reader_close(self->reader);
    self->counted_lost = 0;
    self->reader = tl_video_reader_open(self->path, err);
    return self->reader ? 0 : cannot_play(self, err);
}

static int open_all(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    self->realtime = tl_config_bool(ctx, "realtime");
    self->loop = tl_config_bool(ctx, "loop");
    if (tl_path_expand(tl_config_text(ctx, "path"), self->path, err) < 0 || open_file(self, err) < 0)
        return -1;
    self->converter = tl_converter_new();
    return self->converter ? 0 : tl_fail(err, "cannot play %s: out of memory", self->path);
}

static void close_all(struct file_source *self)
{
    tl_frame_release(self->frame);
    tl_bag_free(&self->bag);
    tl_video_reader_close(self->reader);
    tl_converter_free(self->converter);
    *self = (struct file_source){0};
}

static enum tl_step seek_picture(struct file_source *self, int64_t patience_ns)
{
    int64_t give_up = tl_now_ns() + patience_ns;
    enum tl_step step;
    do
        step = tl_video_reader_step(self->reader, &self->picture);
    while (step == TL_STEP_AGAIN && tl_now_ns() < give_up);
    return step;
}

// Only a decoded picture proves that a file is video. One whose start is badly damaged gets the benefit of the doubt.
static int check_first_picture(struct file_source *self, struct tl_error *err)
{
    enum tl_step step = seek_picture(self, CHECK_PATIENCE_NS);
    if (step == TL_STEP_END)
        return no_pictures(self, err);
    if (step == TL_STEP_PICTURE && tl_converter_prepare(self->converter, self->picture.frame, err) < 0)
        return cannot_play(self, err);
    return 0;
}

static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)state;
    struct file_source trial = {0};
    tl_av_log_route(NULL);
    int result = open_all(ctx, &trial, err) < 0 ? -1 : check_first_picture(&trial, err);
    if (!trial.realtime)
        tl_declare_unpaced(ctx);
    close_all(&trial);
    return result;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct file_source *self = state;
    tl_av_log_route(ctx);
    self->video = tl_output(ctx, "video", err);
    if (self->video && open_all(ctx, self, err) == 0)
        return 0;
    close_all(self);
    return -1;
}

// Losses count on every pass, but are put in words only on the first.
static void report_damage(struct tl_context *ctx, struct file_source *self, bool at_end)
{
    const struct tl_damage *damage = tl_video_reader_damage(self->reader);
    if (damage->lost > self->counted_lost)
        tl_count_lost(ctx, (uint64_t)(damage->lost - self->counted_lost));
    self->counted_lost = damage->lost;
    if (self->is_repeat || !tl_damage_is_seen(damage))
        return;

    if (at_end && damage->lost == 0)
        tl_log(ctx, TL_WARN, "%s is damaged or truncated: %" PRId64 " frames were read, and it may have had more",
               self->path, damage->frames);
    else if (at_end)
        tl_log(ctx, TL_WARN, "%s is damaged or truncated: %" PRId64 " frames were read, and about %" PRId64 " lost",
               self->path, damage->frames, damage->lost);
    else if (!self->warned)
        tl_log(ctx, TL_WARN, "%s is damaged near %.1f s; playing what can be read", self->path,
               (double)self->picture.position_ns / (double)TL_SECOND);
    self->warned = true;
}

// Opening the file anew works for every format, which seeking does not.
static int end_pass(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    if (tl_video_reader_damage(self->reader)->frames == 0)
        return no_pictures(self, err);
    if (!self->loop) {
        tl_log(ctx, TL_INFO, "reached the end of %s", self->path);
        tl_finish(ctx);
        return 0;
    }
    self->start_ns += self->picture.end_ns;
    self->is_repeat = true;
    return open_file(self, err);
}

static int64_t due_ns(const struct file_source *self)
{
    return self->start_ns + self->picture.position_ns;
}

static int convert(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    if (self->frame || !tl_output_is_read(self->video))
        return 0;

    const struct tl_picture *picture = &self->picture;
    if (tl_converter_prepare(self->converter, picture->frame, err) == 0)
        self->frame = tl_converter_run(self->converter, ctx, picture->frame, picture->orientation, due_ns(self), err);
    if (self->frame)
        return 0;
    self->waiting = false;
    tl_count_lost(ctx, 1);
    return tl_fail(err, "a frame of %s is lost: %s", self->path, err->message);
}

static int send_picture(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    self->waiting = false;
    if (convert(ctx, self, err) < 0) // a reader may have come in the meantime
        return -1;
    if (!self->frame)
        return 0;

    tl_video_bag_start(&self->bag, self->frame, tl_converter_color(self->converter), 1);
    tl_pack_text(&self->bag, "position_ns");
    tl_pack_int(&self->bag, self->picture.position_ns);
    tl_write(self->video, &self->bag, due_ns(self));
    tl_frame_release(self->frame);
    self->frame = NULL;
    return 0;
}

static int fetch_picture(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    enum tl_step step = seek_picture(self, CALL_PATIENCE_NS);
    report_damage(ctx, self, step == TL_STEP_END);
    if (step == TL_STEP_END && end_pass(ctx, self, err) < 0)
        tl_abort(ctx, err);
    if (step != TL_STEP_PICTURE)
        return 0;

    if (!self->start_ns)
        self->start_ns = tl_now_ns();
    self->waiting = true;
    return convert(ctx, self, err);
}

static bool is_early(const struct file_source *self)
{
    return self->waiting && self->realtime && tl_now_ns() < due_ns(self);
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct file_source *self = state;
    if (self->waiting && !is_early(self) && send_picture(ctx, self, err) < 0)
        return -1;
    if (!self->waiting && self->reader && fetch_picture(ctx, self, err) < 0)
        return -1;
    if (is_early(self))
        tl_call_at(ctx, due_ns(self));
    return 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    close_all(state);
    tl_av_log_route(NULL);
    return 0;
}

static const struct tl_port outputs[] = {
    {.name = "video", .help = "The file's frames, each with its `position_ns` in the file"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "path",
     .type = TL_CONFIG_TEXT,
     .required = true,
     .help = "The file: absolute, under `~` or in the project"},
    {.name = "loop", .type = TL_CONFIG_BOOL, .fallback = "false", .help = "Start again at the end, and never finish"},
    {.name = "realtime",
     .type = TL_CONFIG_BOOL,
     .fallback = "true",
     .help = "Play at the file's own speed; otherwise as fast as the stream can, losing nothing"},
    {0},
};

static const struct tl_node_class tl_file_source = {
    .name = "FileSource",
    .help = "Plays a video file, and finishes at its end.",
    .execution = TL_CONTINUOUS,
    .outputs = outputs,
    .config = config,
    .state_size = sizeof(struct file_source),
    .check = check,
    .setup = setup,
    .process = process,
    .teardown = teardown,
};
TL_BUILTIN(tl_file_source);
