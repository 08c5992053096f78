// codec/ has the video and audio encoders and decoders, a file for each kind. This one takes its FFmpeg encoder
// from encoder_backend.h, and its key frame timing from cadence.h.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "codec/cadence.h"
#include "codec/encoder_backend.h"
#include "codec/encoder_input.h"
#include "common/builtins.h"
#include "ffmpeg/av_log.h"

// Far more frames than any backend holds back.
#define STAMPS 64
// How far the frame rate, and so the bit rate, may drift before the encoder is reopened.
#define FPS_TOLERANCE 0.1

static const char *const choices[] = {"auto", "nvenc", "vaapi", "software", NULL};

struct video_encoder {
    struct tl_input *input;
    struct tl_output *output;
    struct tl_bag in, out;
    enum tl_backend preferred;
    bool may_fall_back;

    struct tl_encoder_params params;
    AVCodecContext *encoder; // NULL until a frame has given the size
    AVFrame *image, *next;   // see tl_encoder_input
    AVPacket *packet;
    struct tl_encoded_color color;

    struct tl_cadence cadence;
    struct tl_encoded_counts counts;
    // The encoder sees frames by number, so timestamps may be spaced in any way.
    int64_t frame_count;
    int64_t stamps_ns[STAMPS];
};

static void log_choice(struct tl_context *ctx, struct video_encoder *self, enum tl_backend backend, const char *why)
{
    const char *name = tl_backend_name(backend, self->params.codec);
    bool fell_back = backend == TL_SOFTWARE && self->may_fall_back;
    char message[1024];
    snprintf(message, sizeof message, "encoding in %s, with %s%s%.900s",
             backend == TL_SOFTWARE ? "software" : "hardware", name,
             fell_back ? ", as no hardware encoder works: " : "", fell_back ? why : "");

    tl_bag_clear(&self->out);
    tl_pack_map(&self->out, (size_t)1 + fell_back);
    tl_pack_text(&self->out, "encoder");
    tl_pack_text(&self->out, name);
    if (fell_back) {
        tl_pack_text(&self->out, "software_encoder");
        tl_pack_bool(&self->out, true);
    }
    tl_log_write(ctx, &(struct tl_log_entry){
                          .level = TL_INFO, .message = message, .message_size = strlen(message), .attrs = &self->out});
}

// Only opening an encoder shows whether there is a device and a driver for it. Failures are appended to `why`.
static bool backend_works(struct video_encoder *self, enum tl_backend backend, struct tl_error *why)
{
    struct tl_encoder_params trial = self->params;
    trial.backend = backend;
    trial.width = trial.height = backend == TL_SOFTWARE ? 64 : 512;
    struct tl_error cause;
    AVCodecContext *encoder = tl_backend_open(&trial, self->image, &cause);
    bool works = encoder;
    if (!works)
        tl_fail(why, "%s%s%s (%s)", why->message, why->message[0] ? ", " : "", tl_backend_name(backend, trial.codec),
                cause.message);
    avcodec_free_context(&encoder);
    return works;
}

static int choose_backend(struct tl_context *ctx, struct video_encoder *self, struct tl_error *err)
{
    const char *wanted = tl_config_text(ctx, "encoder");
    self->may_fall_back = strcmp(wanted, "auto") == 0;
    struct tl_error why = {0};
    for (enum tl_backend backend = TL_NVENC; backend <= TL_SOFTWARE; backend++) {
        if ((self->may_fall_back || strcmp(wanted, choices[1 + backend]) == 0) && backend_works(self, backend, &why)) {
            self->preferred = self->params.backend = backend;
            log_choice(ctx, self, backend, why.message);
            return 0;
        }
    }
    bool tried_software = self->may_fall_back || strcmp(wanted, "software") == 0;
    return tl_fail(err, "cannot encode with %s. %s", why.message,
                   tried_software ? "Install an FFmpeg that has this encoder"
                                  : "Check the GPU's driver, or set `encoder` to \"auto\"");
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct video_encoder *self = state;
    avcodec_free_context(&self->encoder);
    av_frame_free(&self->image);
    av_frame_free(&self->next);
    av_packet_free(&self->packet);
    tl_bag_free(&self->in);
    tl_bag_free(&self->out);
    tl_av_log_route(NULL);
    return 0;
}

static int on_config(struct tl_context *ctx, void *state, struct tl_error *err);

static int setup(struct tl_context *ctx, struct video_encoder *self, enum tl_codec codec, struct tl_error *err)
{
    self->input = tl_input(ctx, "video", err);
    self->output = tl_output(ctx, "encoded_video", err);
    if (!self->input || !self->output)
        return -1;
    self->params = (struct tl_encoder_params){
        .codec = codec, .bitrate_bps = tl_config_int(ctx, "bitrate_bps"), .fps = TL_NOMINAL_FPS};
    self->cadence.interval_ns = llround(tl_config_float(ctx, "keyframe_interval_seconds") * TL_SECOND);
    self->image = av_frame_alloc();
    self->next = av_frame_alloc();
    self->packet = av_packet_alloc();

    tl_av_log_route(NULL); // absent hardware is no cause for warnings
    if ((self->image && self->next && self->packet ? choose_backend(ctx, self, err) : tl_fail(err, "out of memory")) <
        0) {
        teardown(ctx, self, NULL);
        return -1;
    }
    static const char *const live[] = {"bitrate_bps", "keyframe_interval_seconds", NULL};
    tl_on_config(ctx, on_config, live);
    tl_av_log_route(ctx);
    return 0;
}

static void send_packet(struct video_encoder *self)
{
    struct tl_encoded encoded = {
        .codec = self->params.codec,
        .bitstream = self->packet->data,
        .size = (size_t)self->packet->size,
        .is_sync_point = self->packet->flags & AV_PKT_FLAG_KEY,
        .timestamp_ns = self->stamps_ns[(uint64_t)self->packet->pts % STAMPS],
        .width = self->params.width,
        .height = self->params.height,
        .color = self->color,
    };
    tl_encoded_number(&self->counts, &encoded);
    tl_encoded_pack(&self->out, &encoded);
    tl_write(self->output, &self->out, encoded.timestamp_ns);
}

// NULL drains it.
static int feed(struct video_encoder *self, const AVFrame *image, struct tl_error *err)
{
    int status = tl_backend_send(self->encoder, image);
    while (status >= 0 && (status = avcodec_receive_packet(self->encoder, self->packet)) >= 0)
        send_packet(self);
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF)
        return 0;
    tl_fail(err, "%s failed: %s", self->encoder->codec->name, av_err2str(status));
    avcodec_free_context(&self->encoder); // the next frame gets a new one
    return -1;
}

static int flush(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx;
    struct video_encoder *self = state;
    int result = self->encoder ? feed(self, NULL, err) : 0;
    avcodec_free_context(&self->encoder);
    return result;
}

static int reopen(struct tl_context *ctx, struct video_encoder *self, struct tl_encoder_params params,
                  struct tl_error *err)
{
    if (flush(ctx, self, err) < 0)
        return -1;
    struct tl_error cause = {0};
    params.backend = self->preferred;
    self->encoder = tl_backend_open(&params, self->image, &cause);
    if (!self->encoder && self->may_fall_back && params.backend != TL_SOFTWARE) { // hardware takes only some sizes
        params.backend = TL_SOFTWARE;
        self->encoder = tl_backend_open(&params, self->image, &cause);
    }
    if (!self->encoder)
        return tl_fail(err, "%s does not take %dx%d pictures (%s). Try another size",
                       tl_backend_name(params.backend, params.codec), params.width, params.height, cause.message);
    if (params.backend != self->params.backend)
        log_choice(ctx, self, params.backend, cause.message);

    const AVFrame *image = self->image;
    self->params = params;
    self->color = tl_av_color_to_names(
        (struct tl_av_color){image->color_primaries, image->color_trc, image->colorspace, image->color_range});
    return 0;
}

// Through FFmpeg only some encoders take a new rate while open, and none a change from constant quality. A new encoder
// costs one sync point.
static int on_config(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct video_encoder *self = state;
    struct tl_encoder_params next = self->params;
    next.bitrate_bps = tl_config_int(ctx, "bitrate_bps");
    if (self->encoder && next.bitrate_bps != self->params.bitrate_bps && reopen(ctx, self, next, err) < 0)
        return tl_fail(err, "cannot change the bit rate: %s", err->message); // the next frame reopens it as it was
    self->params.bitrate_bps = next.bitrate_bps;
    self->cadence.interval_ns = llround(tl_config_float(ctx, "keyframe_interval_seconds") * TL_SECOND);
    return 0;
}

// Makes the encoder fit the frame. Returns whether the frame is to be a sync point, or -1.
static int adapt(struct tl_context *ctx, struct video_encoder *self, const struct tl_frame_info *frame,
                 struct tl_error *err)
{
    struct tl_timing timing = tl_cadence_step(&self->cadence, self->in.timestamp_ns);
    struct tl_encoded_color names = tl_bag_color(&self->in);
    struct tl_av_color color = tl_av_color_from_names(&names);
    const struct tl_encoder_params *now = &self->params;
    struct tl_encoder_params next = *now;
    next.width = (int)frame->width;
    next.height = (int)frame->height;
    next.primaries = color.primaries;
    next.transfer = color.transfer;

    bool resized = next.width != now->width || next.height != now->height;
    // New tags wait for a due sync point, or a sender that states them only sometimes would force one each time.
    bool retagged = timing.sync_is_due && (next.primaries != now->primaries || next.transfer != now->transfer);
    bool repaced = now->bitrate_bps && timing.fps > 0 && fabs(timing.fps / now->fps - 1) > FPS_TOLERANCE;
    if (repaced)
        next.fps = timing.fps;
    if (self->encoder && !resized && !retagged && !repaced)
        return timing.sync_is_due;
    return reopen(ctx, self, next, err) < 0 ? -1 : true;
}

static int encode(struct tl_context *ctx, struct video_encoder *self, struct tl_frame *frame, struct tl_error *err)
{
    AVFrame *image = self->next;
    int is_sync_point = adapt(ctx, self, tl_frame_info(frame), err);
    if (is_sync_point < 0 || tl_encoder_input(ctx, frame, self->image, image, err) < 0)
        return -1;
    image->pict_type = is_sync_point ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
    image->pts = self->frame_count++;
    self->stamps_ns[image->pts % STAMPS] = self->in.timestamp_ns;
    if (is_sync_point)
        self->cadence.sync_ns = self->in.timestamp_ns;
    return feed(self, image, err);
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct video_encoder *self = state;
    int got = tl_read(self->input, &self->in, err);
    if (got <= 0)
        return got;

    struct tl_value id;
    if (!tl_bag_get(&self->in, "surface_id", &id) || id.type != TL_TEXT)
        return tl_fail(err, "a bag from %s is not a frame: it has no surface_id. Link a video output to this encoder",
                       self->in.source);
    struct tl_frame *frame = tl_frame_open(ctx, id.data, id.size, err);
    int result = frame ? encode(ctx, self, frame, err) : -1;
    av_frame_unref(self->next);
    tl_frame_release(frame);
    return result < 0 ? tl_fail(err, "cannot encode a frame from %s: %s", self->in.source, err->message) : 0;
}

static int setup_h264(struct tl_context *ctx, void *state, struct tl_error *err)
{
    return setup(ctx, state, TL_CODEC_H264, err);
}

static int setup_h265(struct tl_context *ctx, void *state, struct tl_error *err)
{
    return setup(ctx, state, TL_CODEC_H265, err);
}

static const struct tl_port inputs[] = {
    {.name = "video", .help = "The frames to encode"},
    {0},
};

static const struct tl_port outputs[] = {
    {.name = "encoded_video", .help = "One access unit for each frame"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "bitrate_bps",
     .type = TL_CONFIG_INT,
     .min = 1000,
     .max = 800000000,
     .help = "Bits a second to aim for; without it the quality is constant"},
    {.name = "keyframe_interval_seconds",
     .type = TL_CONFIG_FLOAT,
     .fallback = "2",
     .max = 3600,
     .help = "The time between keyframes; at 0 every frame is one"},
    {.name = "encoder",
     .type = TL_CONFIG_TEXT,
     .fallback = "auto",
     .choices = choices,
     .help = "What encodes; `auto` takes the first of the others that works"},
    {0},
};

#define ENCODER(class_name, standard, its_setup)                                                                       \
    .name = (class_name), .help = "Compresses video to " standard ", on a GPU or else in software.", .inputs = inputs, \
    .outputs = outputs, .config = config, .state_size = sizeof(struct video_encoder), .setup = (its_setup),            \
    .process = process, .stop = flush, .teardown = teardown

static const struct tl_node_class tl_h264_encoder = {ENCODER("H264Encoder", "H.264", setup_h264)};
static const struct tl_node_class tl_h265_encoder = {ENCODER("H265Encoder", "H.265", setup_h265)};
TL_BUILTIN(tl_h264_encoder);
TL_BUILTIN(tl_h265_encoder);
