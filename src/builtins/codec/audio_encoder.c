// Packets are stamped from their input blocks, not by counting, so they follow the capture clock despite drift.
#include <inttypes.h>
#include <math.h>

#include <libavcodec/avcodec.h>
#include <libavutil/opt.h>

#include "audio/resampler.h"
#include "common/audio_input.h"
#include "common/builtins.h"
#include "common/encoded_bag.h"
#include "ffmpeg/av_log.h"

#define RATE 48000
// The codec predicts each packet's energy from those before it, and has forgotten a false start after this many.
#define KEPT_FRAMES 16
#define MAX_BITRATE_PER_CHANNEL 256000
#define MAX_LEVEL 4.0F

struct kind {
    enum tl_codec codec;
    const char *title, *encoder;
    enum AVSampleFormat format;
    int samples;         // in a packet
    int held_packets;    // that the encoder keeps until more audio follows
    int64_t bitrate_bps; // for each channel, by default
    const char *options;
};

static const struct kind opus = {TL_CODEC_OPUS, "Opus", "libopus", AV_SAMPLE_FMT_FLT, 960, 0, 48000, ""};
static const struct kind aac = {TL_CODEC_AAC, "AAC", "aac", AV_SAMPLE_FMT_FLTP, 1024, 1, 64000, "aac_coder=fast"};

struct audio_encoder {
    const struct kind *kind;
    struct tl_input *input;
    struct tl_output *output;
    struct tl_bag in, out;
    struct tl_encoded_counts counts;
    uint64_t gaps;

    // These are made for the first block, whose channels the packets keep from then on.
    struct tl_resampler *resampler;
    AVCodecContext *codec;
    AVPacket *packet;
    AVFrame *frames[KEPT_FRAMES]; // a ring of the latest, by their pts
    AVFrame *frame;               // the one being filled

    int filled;                     // samples in `frame`
    int64_t stamps_ns[KEPT_FRAMES]; // of each frame's first
    int64_t next_ns;                // of the sample after those
};

static void close_codec(struct audio_encoder *self)
{
    tl_resampler_free(self->resampler);
    self->resampler = NULL;
    avcodec_free_context(&self->codec);
    av_packet_free(&self->packet);
    for (int i = 0; i < KEPT_FRAMES; i++)
        av_frame_free(&self->frames[i]);
}

// At the config's bit rate. NULL on failure.
static AVCodecContext *new_codec(const struct tl_context *ctx, const struct kind *kind, int channels,
                                 struct tl_error *err)
{
    AVCodecContext *codec = avcodec_alloc_context3(avcodec_find_encoder_by_name(kind->encoder));
    int64_t bitrate = tl_config_int(ctx, "bitrate_bps");
    int status = AVERROR(ENOMEM);
    if (codec) {
        codec->time_base = (AVRational){1, RATE};
        codec->bit_rate =
            bitrate ? FFMIN(bitrate, (int64_t)channels * MAX_BITRATE_PER_CHANNEL) : channels * kind->bitrate_bps;
        codec->sample_rate = RATE;
        codec->sample_fmt = kind->format;
        av_channel_layout_default(&codec->ch_layout, channels);
        codec->flags |= AV_CODEC_FLAG_BITEXACT; // else AAC has FFmpeg's version in some packets
        av_set_options_string(codec->priv_data, kind->options, "=", ",");
        status = avcodec_open2(codec, NULL, NULL);
    }
    if (status < 0) {
        tl_fail(err, "cannot start the %s encoder: %s", kind->title, av_err2str(status));
        avcodec_free_context(&codec);
    }
    return codec;
}

// NULL when out of memory.
static AVFrame *new_frame(const struct audio_encoder *self, int channels)
{
    AVFrame *frame = av_frame_alloc();
    if (!frame)
        return NULL;
    frame->sample_rate = RATE;
    frame->format = self->kind->format;
    frame->nb_samples = self->kind->samples;
    frame->pts = 0;
    av_channel_layout_default(&frame->ch_layout, channels);
    if (av_frame_get_buffer(frame, 0) < 0)
        av_frame_free(&frame);
    return frame;
}

static int open_codec(const struct tl_context *ctx, struct audio_encoder *self, int channels, struct tl_error *err)
{
    bool has_memory = (self->packet = av_packet_alloc());
    for (int i = 0; i < KEPT_FRAMES && has_memory; i++)
        has_memory = (self->frames[i] = new_frame(self, channels));
    if (!has_memory)
        return tl_fail(err, "cannot start the %s encoder: out of memory", self->kind->title);
    self->frame = self->frames[0];
    if (!(self->codec = new_codec(ctx, self->kind, channels, err)))
        return -1;
    self->resampler = tl_resampler_new((struct tl_audio_format){TL_F32, RATE, channels}, err);
    return self->resampler ? 0 : -1;
}

// FFmpeg cannot change the rate of an open encoder. A new one is first given the last frames again, so that its
// look-ahead and its predictions are those that the decoder expects. Else there would be a click.
static int on_config(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct audio_encoder *self = state;
    if (!self->codec)
        return 0;
    AVCodecContext *codec = new_codec(ctx, self->kind, self->codec->ch_layout.nb_channels, err);
    if (!codec)
        return -1;
    int status = AVERROR(EAGAIN);
    int64_t next = self->frame->pts / self->kind->samples;
    for (int64_t i = FFMAX(next - (KEPT_FRAMES - 1), 0); i < next && status == AVERROR(EAGAIN); i++)
        for (status = avcodec_send_frame(codec, self->frames[i % KEPT_FRAMES]); status >= 0;)
            status = avcodec_receive_packet(codec, self->packet);
    if (status == AVERROR(EAGAIN))
        FFSWAP(AVCodecContext *, self->codec, codec);
    avcodec_free_context(&codec);
    return status == AVERROR(EAGAIN) ? 0 : tl_fail(err, "cannot change the bit rate: %s", av_err2str(status));
}

static void send_packet(struct audio_encoder *self)
{
    // The codec's look-ahead makes a packet that much older than its input.
    int pre_skip = self->codec->initial_padding;
    int64_t frame = (self->packet->pts + pre_skip) / self->kind->samples;
    struct tl_encoded packet = {
        .codec = self->kind->codec,
        .bitstream = self->packet->data,
        .size = (size_t)self->packet->size,
        .is_sync_point = true,
        .timestamp_ns = self->stamps_ns[frame % KEPT_FRAMES] - tl_samples_to_ns(pre_skip, RATE),
        .sample_rate = RATE,
        .channels = self->codec->ch_layout.nb_channels,
        .sample_count = self->kind->samples,
        .pre_skip = pre_skip,
    };
    tl_encoded_number(&self->counts, &packet);
    tl_encoded_pack(&self->out, &packet);
    tl_write(self->output, &self->out, packet.timestamp_ns);
}

static int encode_frame(struct audio_encoder *self, struct tl_error *err)
{
    self->filled = 0;
    int status = avcodec_send_frame(self->codec, self->frame);
    while (status >= 0 && (status = avcodec_receive_packet(self->codec, self->packet)) >= 0)
        send_packet(self);
    int64_t pts = self->frame->pts + self->kind->samples;
    self->frame = self->frames[pts / self->kind->samples % KEPT_FRAMES];
    self->frame->pts = pts;
    if (status == AVERROR(EAGAIN))
        status = av_frame_make_writable(self->frame);
    return status < 0 ? tl_fail(err, "cannot encode %s: %s", self->kind->title, av_err2str(status)) : 0;
}

// Adds as many of the samples, or with NULL of silence, as the frame has room for. Returns how many, or -1.
static int fill(struct audio_encoder *self, const void *samples, int count, struct tl_error *err)
{
    int channels = self->codec->ch_layout.nb_channels;
    bool is_planar = av_sample_fmt_is_planar(self->kind->format);
    count = FFMIN(count, self->kind->samples - self->filled);
    for (int i = 0; i < count * channels; i++) {
        float level = samples ? ((const float *)samples)[i] : 0;
        float *plane = (float *)self->frame->data[is_planar ? i % channels : 0];
        // AAC refuses a whole packet for one sample that is no number.
        plane[is_planar ? self->filled + i / channels : self->filled * channels + i] =
            isnan(level) ? 0 : av_clipf(level, -MAX_LEVEL, MAX_LEVEL);
    }

    if (self->filled == 0)
        self->stamps_ns[self->frame->pts / self->kind->samples % KEPT_FRAMES] = self->next_ns;
    self->filled += count;
    self->next_ns += tl_samples_to_ns(count, RATE);
    return self->filled == self->kind->samples && encode_frame(self, err) < 0 ? -1 : count;
}

static int encode_queued(struct audio_encoder *self, struct tl_error *err)
{
    for (struct tl_audio queued; (queued = tl_resampler_queued(self->resampler)).count;) {
        self->next_ns = queued.timestamp_ns;
        int taken = fill(self, queued.samples, queued.count, err);
        if (taken < 0)
            return -1;
        tl_resampler_consume(self->resampler, taken);
    }
    return 0;
}

// Silence pushes the last of the audio out of the codec. A gap too short for that is filled exactly, so that no packet
// overlaps the next.
static int end_run(struct audio_encoder *self, int64_t resume_ns, struct tl_error *err)
{
    tl_resampler_end_run(self->resampler);
    if (encode_queued(self, err) < 0)
        return -1;

    int packets = (self->filled + self->codec->initial_padding + self->kind->samples - 1) / self->kind->samples;
    int64_t silence = (int64_t)(packets + self->kind->held_packets) * self->kind->samples - self->filled;
    if (resume_ns != TL_NO_TIME && resume_ns > self->next_ns - TL_MILLISECOND)
        silence = FFMIN(silence, av_rescale(resume_ns - self->next_ns, RATE, TL_SECOND));
    for (int added; silence > 0; silence -= added)
        if ((added = fill(self, NULL, (int)silence, err)) < 0)
            return -1;
    return 0;
}

static int setup(struct tl_context *ctx, struct audio_encoder *self, const struct kind *kind, struct tl_error *err)
{
    self->kind = kind;
    tl_av_log_route(ctx);
    if (!avcodec_find_encoder_by_name(kind->encoder))
        return tl_fail(err, "this FFmpeg has no %s encoder. Install one that has, such as Debian's", kind->encoder);
    static const char *const live[] = {"bitrate_bps", NULL};
    tl_on_config(ctx, on_config, live);
    self->input = tl_audio_input(ctx, "audio", err);
    self->output = self->input ? tl_output(ctx, "encoded_audio", err) : NULL;
    return self->output ? 0 : -1;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct audio_encoder *self = state;
    struct tl_audio audio;
    int found = tl_read(self->input, &self->in, err);
    if (found <= 0)
        return found;
    if (tl_audio_bag_parse(&self->in, &audio, err) < 0)
        return -1;
    if (!self->resampler && open_codec(ctx, self, FFMIN(audio.format.channels, 2), err) < 0) {
        close_codec(self);
        return -1;
    }

    if (tl_resampler_breaks(self->resampler, &audio, &self->in)) {
        tl_audio_warn(ctx, &self->gaps, "the sound has a gap, which the packets keep");
        if (end_run(self, audio.timestamp_ns, err) < 0)
            return -1;
    }
    return tl_resampler_push(self->resampler, &audio, self->in.timestamp_ns, err) < 0 ? -1 : encode_queued(self, err);
}

static int stop(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct audio_encoder *self = state;
    if (self->gaps)
        tl_log(ctx, TL_INFO, "gaps in the sound: %" PRIu64, self->gaps);
    return self->resampler ? end_run(self, TL_NO_TIME, err) : 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct audio_encoder *self = state;
    close_codec(self);
    tl_bag_free(&self->in);
    tl_bag_free(&self->out);
    tl_av_log_route(NULL);
    return 0;
}

static int setup_opus(struct tl_context *ctx, void *state, struct tl_error *err)
{
    return setup(ctx, state, &opus, err);
}

static int setup_aac(struct tl_context *ctx, void *state, struct tl_error *err)
{
    return setup(ctx, state, &aac, err);
}

// A network camera's audio comes in bursts.
static const struct tl_port inputs[] = {
    {.name = "audio", .capacity = 256, .help = "Audio of any rate, in blocks of any size"},
    {0},
};

#define ENCODER(packet_length, usual_bitrate)                                                                          \
    .inputs = inputs,                                                                                                  \
    .outputs =                                                                                                         \
        (const struct tl_port[]){{.name = "encoded_audio", .help = "A packet of " packet_length " a bag"}, {0}},       \
    .config = (const struct tl_config_field[]){{.name = "bitrate_bps",                                                 \
                                                .type = TL_CONFIG_INT,                                                 \
                                                .min = 6000,                                                           \
                                                .max = 510000,                                                         \
                                                .help = "Bits a second: " usual_bitrate                                \
                                                        " a channel by default, and 256,000 a channel at most"},       \
                                               {0}},                                                                   \
    .state_size = sizeof(struct audio_encoder), .process = process, .stop = stop, .teardown = teardown

static const struct tl_node_class tl_opus_encoder = {
    .name = "OpusEncoder", .help = "Compresses audio as Opus.", .setup = setup_opus, ENCODER("20 ms", "48,000")};
static const struct tl_node_class tl_aac_encoder = {.name = "AacEncoder",
                                                    .help =
                                                        "Compresses audio as AAC, which every player and RTMP take.",
                                                    .setup = setup_aac,
                                                    ENCODER("1,024 samples", "64,000")};
TL_BUILTIN(tl_opus_encoder);
TL_BUILTIN(tl_aac_encoder);
