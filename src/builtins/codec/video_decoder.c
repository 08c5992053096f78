#include <inttypes.h>
#include <string.h>

#include "codec/encoder_backend.h"
#include "common/builtins.h"
#include "ffmpeg/av_log.h"
#include "ffmpeg/compat.h"
#include "ffmpeg/converter.h"
#include "ffmpeg/hw_decode.h"

struct video_decoder {
    enum tl_codec codec;
    struct tl_input *input;
    struct tl_output *output;
    struct tl_bag in, out;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *image;
    struct tl_converter *converter;

    // The unbroken run of bags that is being decoded.
    bool in_sync;
    const char *source;
    int64_t next_index;
    int held;        // bags that have not yet come out as frames
    int64_t skipped; // since the run before

    // As the latest bag states them.
    int width, height;
    struct tl_av_color color;
};

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct video_decoder *self = state;
    avcodec_free_context(&self->decoder);
    av_packet_free(&self->packet);
    av_frame_free(&self->image);
    tl_converter_free(self->converter);
    tl_bag_free(&self->in);
    tl_bag_free(&self->out);
    tl_hw_decode_close();
    tl_av_log_route(NULL);
    return 0;
}

// Each run gets a new one: a decoder that was only flushed keeps the colour tags of the run before.
static int open_decoder(struct video_decoder *self, struct tl_error *err)
{
    const AVCodec *codec = avcodec_find_decoder(tl_av_codec_id(self->codec));
    if (!codec)
        return tl_fail(err, "this FFmpeg has no %s decoder. Install one that has", tl_codec_name(self->codec));
    avcodec_free_context(&self->decoder);
    self->decoder = avcodec_alloc_context3(codec);
    if (!self->decoder)
        return tl_fail(err, "out of memory");

    self->decoder->pkt_timebase = TL_NANOSECONDS;
    self->decoder->max_pixels = TL_FRAME_MAX_BYTES / 4;
    self->decoder->flags |= AV_CODEC_FLAG_UNALIGNED;
    self->decoder->thread_count = 0;
    self->decoder->thread_type = FF_THREAD_SLICE; // a thread for each frame would hold as many frames back
    tl_hw_decode_attach(self->decoder);
    int status = avcodec_open2(self->decoder, codec, NULL);
    if (status >= 0)
        return 0;
    avcodec_free_context(&self->decoder);
    return tl_fail(err, "cannot open the %s decoder: %s", codec->name, av_err2str(status));
}

static int setup(struct tl_context *ctx, struct video_decoder *self, enum tl_codec codec, struct tl_error *err)
{
    tl_av_log_route(ctx);
    self->codec = codec;
    self->input = tl_input(ctx, "encoded_video", err);
    self->output = tl_output(ctx, "video", err);
    if (!self->input || !self->output)
        return -1;
    self->packet = av_packet_alloc();
    self->image = av_frame_alloc();
    self->converter = tl_converter_new();
    if (!self->packet || !self->image || !self->converter)
        tl_fail(err, "out of memory");
    else if (tl_hw_decode_open(ctx, err) == 0 && open_decoder(self, err) == 0)
        return 0;
    teardown(ctx, self, NULL);
    return -1;
}

// The bitstream's values win. The bag fills in the cropped size and any missing colour tags.
static void complete_image(struct video_decoder *self)
{
    AVFrame *image = self->image;
    if (self->width && self->height && image->width == tl_coded_length(self->codec, self->width) &&
        image->height == tl_coded_length(self->codec, self->height)) {
        image->width = self->width;
        image->height = self->height;
    }
    if (image->colorspace == AVCOL_SPC_UNSPECIFIED && self->color.matrix != AVCOL_SPC_UNSPECIFIED) {
        image->colorspace = self->color.matrix;
        image->color_primaries = self->color.primaries;
        image->color_trc = self->color.transfer;
        if (image->color_range != AVCOL_RANGE_JPEG)
            image->color_range = self->color.range;
    }
}

static int send_frame(struct tl_context *ctx, struct video_decoder *self, struct tl_error *err)
{
    if (!tl_output_is_read(self->output))
        return 0;
    complete_image(self);
    struct tl_frame *frame =
        tl_converter_run(self->converter, ctx, self->image, (struct tl_orientation){0}, self->image->pts, err);
    if (!frame) {
        tl_count_lost(ctx, 1);
        return -1;
    }
    tl_video_bag_start(&self->out, frame, tl_converter_color(self->converter), 0);
    tl_write(self->output, &self->out, self->image->pts);
    tl_frame_release(frame);
    return 0;
}

// Sends on every frame that is ready, even after one has failed.
static int send_frames(struct tl_context *ctx, struct video_decoder *self, struct tl_error *err)
{
    int result = 0;
    while (tl_hw_decode_receive(self->decoder, self->image) >= 0) {
        self->held = FFMAX(self->held - 1, 0);
        if (self->image->decode_error_flags || self->image->flags & AV_FRAME_FLAG_CORRUPT)
            result = tl_fail(err, "the video from %s is damaged: pictures may be smeared until its next sync point",
                             self->source);
        if (send_frame(ctx, self, err) < 0)
            result = -1;
    }
    return result;
}

// The decoder may hold `reordered` bags. Any more will never give a frame, and count as lost. Returns whether any did.
static bool count_missing(struct tl_context *ctx, struct video_decoder *self, int reordered)
{
    if (self->held <= reordered)
        return false;
    tl_count_lost(ctx, (uint64_t)(self->held - reordered));
    self->held = reordered;
    return true;
}

// Drains the decoder, and drops its reference frames.
static int end_run(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct video_decoder *self = state;
    if (!self->in_sync)
        return 0;
    self->in_sync = false;
    avcodec_send_packet(self->decoder, NULL);
    int result = send_frames(ctx, self, err);
    count_missing(ctx, self, 0);
    if (open_decoder(self, err) < 0)
        tl_abort(ctx, err);
    return result;
}

static int decode(struct tl_context *ctx, struct video_decoder *self, const struct tl_encoded *encoded,
                  struct tl_error *err)
{
    self->width = encoded->width;
    self->height = encoded->height;
    self->color = tl_av_color_from_names(&encoded->color);
    self->held++;

    tl_av_take_errors();
    int status = av_new_packet(self->packet, (int)encoded->size); // decoders read past the end, into its padding
    if (status >= 0) {
        memcpy(self->packet->data, encoded->bitstream, encoded->size);
        self->packet->pts = encoded->timestamp_ns;
        status = avcodec_send_packet(self->decoder, self->packet);
        av_packet_unref(self->packet);
    }
    int result = send_frames(ctx, self, err);
    bool missing = count_missing(ctx, self, self->decoder->has_b_frames);

    // The H.265 decoder reports most damage only in its log.
    struct tl_av_errors errors = tl_av_take_errors();
    if (status >= 0 && !(missing && errors.by_others))
        return result;
    end_run(ctx, self, err);
    return tl_fail(err, "the video from %s is damaged, or is not Annex B %s (%s). Waiting for its next sync point",
                   self->source, tl_codec_name(self->codec), errors.by_others ? errors.latest : av_err2str(status));
}

// Whether the bag can be decoded: it continues the run, or starts one.
static bool admit(struct tl_context *ctx, struct video_decoder *self, const struct tl_encoded *encoded)
{
    self->source = self->in.source;
    self->next_index = encoded->sequence_index + 1;
    if (!self->in_sync && !encoded->is_sync_point) {
        if (self->skipped++ == 0)
            tl_log(ctx, TL_INFO, "waiting for a sync point from %s", self->source);
        tl_count_lost(ctx, 1);
        return false;
    }
    if (self->skipped)
        tl_log(ctx, TL_WARN, "skipped %" PRId64 " frames from %s to reach a sync point", self->skipped, self->source);
    self->skipped = 0;
    self->in_sync = true;
    return true;
}

static int check_codec(const struct video_decoder *self, enum tl_codec codec, struct tl_error *err)
{
    static const char *const decoders[] = {
        [TL_CODEC_H264] = "H264Decoder", [TL_CODEC_H265] = "H265Decoder", [TL_CODEC_OPUS] = "OpusDecoder"};
    if (codec == self->codec)
        return 0;
    if (codec == TL_CODEC_AAC)
        return tl_fail(err, "%s sends audio. Link an `encoded_video` output here", self->in.source);
    return tl_fail(err, "%s sends %s, and this node decodes %s. Use an %s", self->in.source, tl_codec_name(codec),
                   tl_codec_name(self->codec), decoders[codec]);
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct video_decoder *self = state;
    int got = tl_read(self->input, &self->in, err);
    if (got <= 0)
        return got;
    struct tl_encoded encoded;
    if (tl_encoded_parse(&self->in, &encoded, err) < 0 || check_codec(self, encoded.codec, err) < 0) {
        tl_count_lost(ctx, 1);
        return -1;
    }

    bool follows =
        self->in_sync && encoded.sequence_index == self->next_index && !strcmp(self->in.source, self->source);
    int result = follows ? 0 : end_run(ctx, self, err);
    if (!self->decoder)
        return -1;
    return admit(ctx, self, &encoded) && decode(ctx, self, &encoded, err) < 0 ? -1 : result;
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
    {.name = "encoded_video", .capacity = 256, .help = "Access units from one encoder or camera"},
    {0},
};

static const struct tl_port outputs[] = {
    {.name = "video", .help = "The frames, in the order in which they are shown"},
    {0},
};

static const struct tl_config_field config[] = {TL_DECODER_FIELD, {0}};

#define DECODER(class_name, standard, its_setup)                                                                       \
    .name = (class_name), .help = "Decodes " standard " video, from its next keyframe on.", .inputs = inputs,          \
    .outputs = outputs, .config = config, .state_size = sizeof(struct video_decoder), .setup = (its_setup),            \
    .process = process, .stop = end_run, .teardown = teardown

static const struct tl_node_class tl_h264_decoder = {DECODER("H264Decoder", "H.264", setup_h264)};
static const struct tl_node_class tl_h265_decoder = {DECODER("H265Decoder", "H.265", setup_h265)};
TL_BUILTIN(tl_h264_decoder);
TL_BUILTIN(tl_h265_decoder);
