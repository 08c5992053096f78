// Packets are stamped from their input blocks, not by counting, so they follow the capture clock despite drift.
#include <inttypes.h>
#include <string.h>

#include <libavcodec/avcodec.h>

#include "audio/resampler.h"
#include "common/audio_input.h"
#include "common/builtins.h"
#include "common/encoded_bag.h"
#include "ffmpeg/av_log.h"

#define RATE 48000
#define PACKET_SAMPLES 960
// The codec predicts each packet's energy from those before it, and has forgotten a false start after this many.
#define KEPT_FRAMES 16
#define BITRATE_PER_CHANNEL 48000
#define MAX_BITRATE_PER_CHANNEL 256000

struct opus_encoder {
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

    int filled;       // samples in `frame`
    int64_t frame_ns; // the stamp of its first
    int64_t next_ns;  // of the sample after its last
};

static void close_codec(struct opus_encoder *self)
{
    tl_resampler_free(self->resampler);
    self->resampler = NULL;
    avcodec_free_context(&self->codec);
    av_packet_free(&self->packet);
    for (int i = 0; i < KEPT_FRAMES; i++)
        av_frame_free(&self->frames[i]);
}

// At the config's bit rate. NULL on failure.
static AVCodecContext *new_codec(const struct tl_context *ctx, int channels, struct tl_error *err)
{
    AVCodecContext *codec = avcodec_alloc_context3(avcodec_find_encoder_by_name("libopus"));
    int64_t bitrate = tl_config_int(ctx, "bitrate_bps");
    int status = AVERROR(ENOMEM);
    if (codec) {
        codec->time_base = (AVRational){1, RATE};
        codec->bit_rate = bitrate ? FFMIN(bitrate, (int64_t)channels * MAX_BITRATE_PER_CHANNEL)
                                  : (int64_t)channels * BITRATE_PER_CHANNEL;
        codec->sample_rate = RATE;
        codec->sample_fmt = AV_SAMPLE_FMT_FLT;
        av_channel_layout_default(&codec->ch_layout, channels);
        status = avcodec_open2(codec, NULL, NULL);
    }
    if (status < 0) {
        tl_fail(err, "cannot start the Opus encoder: %s", av_err2str(status));
        avcodec_free_context(&codec);
    }
    return codec;
}

// NULL when out of memory.
static AVFrame *new_frame(int channels)
{
    AVFrame *frame = av_frame_alloc();
    if (!frame)
        return NULL;
    frame->sample_rate = RATE;
    frame->format = AV_SAMPLE_FMT_FLT;
    frame->nb_samples = PACKET_SAMPLES;
    frame->pts = 0;
    av_channel_layout_default(&frame->ch_layout, channels);
    if (av_frame_get_buffer(frame, 0) < 0)
        av_frame_free(&frame);
    return frame;
}

static int open_codec(const struct tl_context *ctx, struct opus_encoder *self, int channels, struct tl_error *err)
{
    bool has_memory = (self->packet = av_packet_alloc());
    for (int i = 0; i < KEPT_FRAMES && has_memory; i++)
        has_memory = (self->frames[i] = new_frame(channels));
    if (!has_memory)
        return tl_fail(err, "cannot start the Opus encoder: out of memory");
    self->frame = self->frames[0];
    if (!(self->codec = new_codec(ctx, channels, err)))
        return -1;
    self->resampler = tl_resampler_new((struct tl_audio_format){TL_F32, RATE, channels}, err);
    return self->resampler ? 0 : -1;
}

// FFmpeg cannot change the rate of an open encoder. A new one is first given the last frames again, so that its
// look-ahead and its predictions are those that the decoder expects. Else there would be a click.
static int on_config(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct opus_encoder *self = state;
    if (!self->codec)
        return 0;
    AVCodecContext *codec = new_codec(ctx, self->codec->ch_layout.nb_channels, err);
    if (!codec)
        return -1;
    int status = AVERROR(EAGAIN);
    int64_t next = self->frame->pts / PACKET_SAMPLES;
    for (int64_t i = FFMAX(next - (KEPT_FRAMES - 1), 0); i < next && status == AVERROR(EAGAIN); i++)
        for (status = avcodec_send_frame(codec, self->frames[i % KEPT_FRAMES]); status >= 0;)
            status = avcodec_receive_packet(codec, self->packet);
    if (status == AVERROR(EAGAIN))
        FFSWAP(AVCodecContext *, self->codec, codec);
    avcodec_free_context(&codec);
    return status == AVERROR(EAGAIN) ? 0 : tl_fail(err, "cannot change the bit rate: %s", av_err2str(status));
}

static void send_packet(struct opus_encoder *self)
{
    // The codec's look-ahead makes a packet that much older than its input.
    int pre_skip = self->codec->initial_padding;
    struct tl_encoded packet = {
        .codec = TL_CODEC_OPUS,
        .bitstream = self->packet->data,
        .size = (size_t)self->packet->size,
        .is_sync_point = true,
        .timestamp_ns = self->frame_ns - tl_samples_to_ns(pre_skip, RATE),
        .sample_rate = RATE,
        .channels = self->codec->ch_layout.nb_channels,
        .sample_count = PACKET_SAMPLES,
        .pre_skip = pre_skip,
    };
    tl_encoded_number(&self->counts, &packet);
    tl_encoded_pack(&self->out, &packet);
    tl_write(self->output, &self->out, packet.timestamp_ns);
}

static int encode_frame(struct opus_encoder *self, struct tl_error *err)
{
    self->filled = 0;
    int status = avcodec_send_frame(self->codec, self->frame);
    while (status >= 0 && (status = avcodec_receive_packet(self->codec, self->packet)) >= 0)
        send_packet(self);
    int64_t pts = self->frame->pts + PACKET_SAMPLES;
    self->frame = self->frames[pts / PACKET_SAMPLES % KEPT_FRAMES];
    self->frame->pts = pts;
    if (status == AVERROR(EAGAIN))
        status = av_frame_make_writable(self->frame);
    return status < 0 ? tl_fail(err, "cannot encode Opus: %s", av_err2str(status)) : 0;
}

// Adds as many of the samples, or with NULL of silence, as the frame has room for. Returns how many, or -1.
static int fill(struct opus_encoder *self, const void *samples, int count, struct tl_error *err)
{
    size_t stride = sizeof(float) * (size_t)self->codec->ch_layout.nb_channels;
    uint8_t *end = self->frame->data[0] + (size_t)self->filled * stride;
    count = FFMIN(count, PACKET_SAMPLES - self->filled);
    if (samples)
        memcpy(end, samples, (size_t)count * stride);
    else
        memset(end, 0, (size_t)count * stride);

    if (self->filled == 0)
        self->frame_ns = self->next_ns;
    self->filled += count;
    self->next_ns += tl_samples_to_ns(count, RATE);
    return self->filled == PACKET_SAMPLES && encode_frame(self, err) < 0 ? -1 : count;
}

static int encode_queued(struct opus_encoder *self, struct tl_error *err)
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
static int end_run(struct opus_encoder *self, int64_t resume_ns, struct tl_error *err)
{
    tl_resampler_end_run(self->resampler);
    if (encode_queued(self, err) < 0)
        return -1;

    int packets = (self->filled + self->codec->initial_padding + PACKET_SAMPLES - 1) / PACKET_SAMPLES;
    int64_t silence = packets * PACKET_SAMPLES - self->filled;
    if (resume_ns != TL_NO_TIME && resume_ns > self->next_ns - TL_MILLISECOND)
        silence = FFMIN(silence, av_rescale(resume_ns - self->next_ns, RATE, TL_SECOND));
    for (int added; silence > 0; silence -= added)
        if ((added = fill(self, NULL, (int)silence, err)) < 0)
            return -1;
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct opus_encoder *self = state;
    tl_av_log_route(ctx);
    if (!avcodec_find_encoder_by_name("libopus"))
        return tl_fail(err, "this FFmpeg has no libopus encoder. Install one that has, such as Debian's");
    static const char *const live[] = {"bitrate_bps", NULL};
    tl_on_config(ctx, on_config, live);
    self->input = tl_audio_input(ctx, "audio", err);
    self->output = self->input ? tl_output(ctx, "encoded_audio", err) : NULL;
    return self->output ? 0 : -1;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct opus_encoder *self = state;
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
    struct opus_encoder *self = state;
    if (self->gaps)
        tl_log(ctx, TL_INFO, "gaps in the sound: %" PRIu64, self->gaps);
    return self->resampler ? end_run(self, TL_NO_TIME, err) : 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct opus_encoder *self = state;
    close_codec(self);
    tl_bag_free(&self->in);
    tl_bag_free(&self->out);
    tl_av_log_route(NULL);
    return 0;
}

static const struct tl_node_class tl_opus_encoder = {
    .name = "OpusEncoder",
    .help = "Compresses sound as Opus.",
    .inputs = (const struct tl_port[]){{.name = "audio", .help = "Sound of any rate, in blocks of any size"}, {0}},
    .outputs = (const struct tl_port[]){{.name = "encoded_audio", .help = "A packet of 20 ms a bag"}, {0}},
    .config =
        (const struct tl_config_field[]){
            {.name = "bitrate_bps",
             .type = TL_CONFIG_INT,
             .min = 6000,
             .max = 510000,
             .help = "Bits a second: 48,000 a channel by default, and 256,000 a channel at most"},
            {0},
        },
    .state_size = sizeof(struct opus_encoder),
    .setup = setup,
    .process = process,
    .stop = stop,
    .teardown = teardown,
};
TL_BUILTIN(tl_opus_encoder);
