// file/ has FileSource. This file paces and sends what file_pass.h merges from a video and an audio reader. Each reader
// repairs timestamps with timeline.h, and counts losses with damage.h.
#include "common/builtins.h"
#include "common/path.h"
#include "ffmpeg/av_log.h"
#include "ffmpeg/container.h"
#include "ffmpeg/converter.h"
#include "ffmpeg/hw_decode.h"
#include "file/file_pass.h"

// How long the load, and then each call, may search a damaged file for something to play.
#define CHECK_TIMEOUT_NS (3 * TL_SECOND)
#define CALL_TIMEOUT_NS (100 * TL_MILLISECOND)

struct file_source {
    char path[PATH_MAX];
    bool realtime, loop;
    bool links_video, links_audio;
    struct tl_output *video, *audio;
    struct tl_converter *converter;

    struct tl_file_pass pass;
    int64_t start_ns; // the stamp of position 0; itself 0 until something has been found
    bool is_repeat;
    bool is_ready; // the pass has found what comes next

    // A frame is converted ahead, so that it is sent on time however long that takes.
    struct tl_frame *frame; // NULL when nothing read the output
    struct tl_bag bag;
};

static int cannot_play(const struct file_source *self, struct tl_error *err)
{
    tl_container_explain_format(self->path, err);
    return tl_fail(err, "cannot play %s: %s", self->path, err->message);
}

// Only decoding proves a file's type. A file whose damaged start outlasts the timeout is accepted.
static int check_content(const struct file_source *self, struct tl_error *err)
{
    const struct tl_file_pass *pass = &self->pass;
    bool lacks_video = pass->video.step == TL_STEP_END && !tl_file_pass_gave_video(pass);
    bool lacks_audio = pass->audio.step == TL_STEP_END && !tl_file_pass_gave_audio(pass);
    if (!lacks_video || (!lacks_audio && !self->links_video))
        return 0;
    tl_fail(err, "it is not video, or so damaged that no %s can be decoded. Try another copy",
            pass->video_reader ? "picture" : "sound");
    return cannot_play(self, err);
}

static int open_file(struct file_source *self, struct tl_error *err)
{
    tl_file_pass_close(&self->pass);
    bool wants_audio = self->links_audio || (self->audio && tl_output_is_read(self->audio));
    return tl_file_pass_open(&self->pass, self->links_video, wants_audio, err) < 0 ? cannot_play(self, err) : 0;
}

// With `video` linked too, a film that has no audio is still worth playing.
static int check_audio(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    if (!self->links_audio || self->pass.audio_reader || tl_file_pass_add_audio(&self->pass, err) == 0)
        return 0;
    if (!self->links_video)
        return tl_fail(err, "cannot play %s: %s. Link its `video`, or name another file", self->path, err->message);
    if (self->audio)
        tl_log(ctx, TL_WARN, "`audio` is linked, but nothing of %s will come from it: %s", self->path, err->message);
    return 0;
}

static int open_all(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    self->realtime = tl_config_bool(ctx, "realtime");
    self->loop = tl_config_bool(ctx, "loop");
    self->pass.path = self->path;
    if (tl_path_expand(tl_config_text(ctx, "path"), self->path, err) < 0 || open_file(self, err) < 0 ||
        check_audio(ctx, self, err) < 0)
        return -1;
    self->converter = tl_converter_new();
    return self->converter ? 0 : tl_fail(err, "cannot play %s: out of memory", self->path);
}

static void close_all(struct file_source *self)
{
    tl_frame_release(self->frame);
    tl_bag_free(&self->bag);
    tl_file_pass_close(&self->pass);
    tl_converter_free(self->converter);
    tl_hw_decode_close();
    *self = (struct file_source){0};
}

static int check_start(struct file_source *self, struct tl_error *err)
{
    tl_file_pass_advance(&self->pass, CHECK_TIMEOUT_NS);
    if (self->pass.video.step == TL_STEP_FOUND &&
        tl_converter_prepare(self->converter, self->pass.image.frame, err) < 0)
        return cannot_play(self, err);
    return check_content(self, err);
}

static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct file_source *self = state;
    tl_av_log_route(NULL);
    self->links_video = tl_check_is_linked(ctx, "video");
    self->links_audio = tl_check_is_linked(ctx, "audio");
    int result = open_all(ctx, self, err) < 0 ? -1 : check_start(self, err);
    if (!self->realtime)
        tl_declare_unpaced(ctx);
    close_all(self);
    return result;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct file_source *self = state;
    tl_av_log_route(ctx);
    if (!(self->video = tl_output(ctx, "video", err)) || !(self->audio = tl_output(ctx, "audio", err)))
        return -1;
    self->links_video = tl_output_is_linked(self->video);
    self->links_audio = tl_output_is_linked(self->audio);
    if ((!self->links_video || tl_hw_decode_open(ctx, err) == 0) && open_all(ctx, self, err) == 0)
        return 0;
    close_all(self);
    return -1;
}

// Reopening works for every format, and seeking does not.
static int end_pass(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    if (check_content(self, err) < 0)
        return -1;
    if (!self->loop) {
        tl_log(ctx, TL_INFO, "reached the end of %s", self->path);
        tl_finish(ctx);
        return 0;
    }
    self->start_ns += self->pass.end_ns - self->pass.first_ns;
    self->is_repeat = true;
    return open_file(self, err);
}

static int convert(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    if (self->frame || self->pass.video.step != TL_STEP_FOUND || !self->pass.image.frame ||
        !tl_output_is_read(self->video))
        return 0;

    const struct tl_file_image *image = &self->pass.image;
    self->frame = tl_converter_run(self->converter, ctx, image->frame, image->orientation,
                                   self->start_ns + image->position_ns, err);
    if (self->frame)
        return 0;
    self->pass.video.step = TL_STEP_AGAIN;
    self->is_ready = false;
    tl_count_lost(ctx, 1);
    return tl_fail(err, "a frame of %s is lost: %s", self->path, err->message);
}

static void send_bag(struct file_source *self, struct tl_output *output, int64_t position_ns)
{
    tl_pack_text(&self->bag, "position_ns");
    tl_pack_int(&self->bag, position_ns);
    tl_write(output, &self->bag, self->start_ns + position_ns);
}

static int send_image(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    if (convert(ctx, self, err) < 0) // a reader may have come in the meantime
        return -1;
    self->pass.video.step = TL_STEP_AGAIN;
    if (!self->frame)
        return 0;

    tl_video_bag_start(&self->bag, self->frame, tl_converter_color(self->converter), 1);
    send_bag(self, self->video, self->pass.image.position_ns);
    tl_frame_release(self->frame);
    self->frame = NULL;
    return 0;
}

static void send_audio(struct file_source *self)
{
    struct tl_audio block = self->pass.block;
    block.timestamp_ns += self->start_ns;
    tl_audio_bag_start(&self->bag, &block, 1);
    send_bag(self, self->audio, self->pass.block.timestamp_ns);
    self->pass.audio.step = TL_STEP_AGAIN;
}

static int fetch(struct tl_context *ctx, struct file_source *self, struct tl_error *err)
{
    if (!self->pass.tried_audio && tl_output_is_read(self->audio)) // by a tap, or from another stream
        tl_file_pass_add_audio(&self->pass, NULL);
    self->pass.demux_only = self->links_audio && !self->links_video && !tl_output_is_read(self->video);
    enum tl_step step = tl_file_pass_advance(&self->pass, CALL_TIMEOUT_NS);
    tl_file_pass_report(&self->pass, ctx, !self->is_repeat);
    if (step == TL_STEP_END && end_pass(ctx, self, err) < 0)
        tl_abort(ctx, err);
    if (step != TL_STEP_FOUND)
        return 0;

    if (!self->start_ns)
        self->start_ns = tl_now_ns() - self->pass.first_ns;
    self->is_ready = true;
    return convert(ctx, self, err);
}

static int64_t due_ns(const struct file_source *self)
{
    const struct tl_file_pass *pass = &self->pass;
    return self->start_ns + (tl_file_pass_is_audio_next(pass) ? pass->block.timestamp_ns : pass->image.position_ns);
}

static bool is_early(const struct file_source *self)
{
    return self->is_ready && self->realtime && tl_now_ns() < due_ns(self);
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct file_source *self = state;
    if (self->is_ready && !is_early(self)) {
        self->is_ready = false;
        if (tl_file_pass_is_audio_next(&self->pass))
            send_audio(self);
        else if (send_image(ctx, self, err) < 0)
            return -1;
    }
    if (!self->is_ready && fetch(ctx, self, err) < 0)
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
    {.name = "audio", .help = "The file's audio, at its own rate and with its own channels, and `position_ns`"},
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
    TL_DECODER_FIELD,
    {0},
};

static const struct tl_node_class tl_file_source = {
    .name = "FileSource",
    .help = "Plays a video or audio file, and finishes at its end.",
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
