#include <string.h>

#include <libavcodec/avcodec.h>

#include "common/audio_bag.h"
#include "common/audio_input.h"
#include "common/builtins.h"
#include "common/encoded_bag.h"
#include "ffmpeg/av_log.h"

#define RATE 48000

struct opus_decoder {
    struct tl_input *input;
    struct tl_output *output;
    struct tl_bag in, out;
    AVCodecContext *codec;
    AVPacket *packet;
    AVFrame *frame;
    int64_t next_index;
    int to_skip; // pre-skip samples still to drop
    uint64_t gaps;
};

// Reopening also resets the decoder's state after a gap.
static int open_codec(struct opus_decoder *self, int channels)
{
    avcodec_free_context(&self->codec);
    self->codec = avcodec_alloc_context3(avcodec_find_decoder_by_name("libopus"));
    if (!self->codec)
        return AVERROR(ENOMEM);
    self->codec->request_sample_fmt = AV_SAMPLE_FMT_FLT;
    av_channel_layout_default(&self->codec->ch_layout, channels);
    return avcodec_open2(self->codec, NULL, NULL);
}

static int decode(struct opus_decoder *self, const struct tl_encoded *packet)
{
    av_packet_unref(self->packet);
    int status = av_new_packet(self->packet, (int)packet->size);
    if (status < 0)
        return status;
    memcpy(self->packet->data, packet->bitstream, packet->size);
    status = avcodec_send_packet(self->codec, self->packet);
    return status < 0 ? status : avcodec_receive_frame(self->codec, self->frame);
}

static void send_block(struct opus_decoder *self, const struct tl_encoded *packet)
{
    int skipped = av_clip(self->to_skip, 0, self->frame->nb_samples);
    self->to_skip -= skipped;
    struct tl_audio_format format = {TL_F32, RATE, packet->channels};
    struct tl_audio audio = {
        .format = format,
        .samples = self->frame->data[0] + (size_t)skipped * tl_audio_stride(format),
        .count = self->frame->nb_samples - skipped,
        .timestamp_ns = av_sat_add64(packet->timestamp_ns, tl_samples_to_ns(skipped, RATE)),
    };
    if (audio.count == 0)
        return;
    tl_audio_bag_start(&self->out, &audio, 0);
    tl_write(self->output, &self->out, audio.timestamp_ns);
}

static int parse(const struct tl_bag *bag, struct tl_encoded *packet, struct tl_error *err)
{
    if (tl_encoded_parse(bag, packet, err) < 0)
        return -1;
    if (packet->codec != TL_CODEC_OPUS)
        return tl_fail(err, "%s sends %s, not Opus. Link an `encoded_audio` output here", bag->source,
                       tl_codec_name(packet->codec));
    if (packet->channels < 1 || packet->channels > 2)
        return tl_fail(err, "%s sends Opus in %d channels. Only mono and stereo can be decoded", bag->source,
                       packet->channels);
    return 0;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct opus_decoder *self = state;
    struct tl_encoded packet;
    int found = tl_read(self->input, &self->in, err);
    if (found <= 0)
        return found;
    if (parse(&self->in, &packet, err) < 0)
        return -1;

    bool follows = self->codec && packet.sequence_index == self->next_index;
    if (self->codec && packet.sequence_index > self->next_index)
        tl_audio_warn(ctx, &self->gaps, "packets are missing, which leaves a gap in the sound");
    if (!follows)
        self->to_skip = packet.sequence_index == 0 ? packet.pre_skip : 0;
    self->next_index = av_sat_add64(packet.sequence_index, 1);

    bool goes_on = follows && packet.channels == self->codec->ch_layout.nb_channels;
    int status = goes_on ? 0 : open_codec(self, packet.channels);
    if (status < 0 || (status = decode(self, &packet)) < 0) {
        avcodec_free_context(&self->codec);
        tl_count_lost(ctx, 1);
        return tl_fail(err, "a packet from %s cannot be decoded: %s", self->in.source, av_err2str(status));
    }
    send_block(self, &packet);
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct opus_decoder *self = state;
    tl_av_log_route(ctx);
    if (!avcodec_find_decoder_by_name("libopus"))
        return tl_fail(err, "this FFmpeg has no libopus decoder. Install one that has, such as Debian's");
    self->input = tl_audio_input(ctx, "encoded_audio", err);
    self->output = self->input ? tl_output(ctx, "audio", err) : NULL;
    if (!self->output)
        return -1;
    self->packet = av_packet_alloc();
    self->frame = av_frame_alloc();
    return self->packet && self->frame ? 0 : tl_fail(err, "cannot start the Opus decoder: out of memory");
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct opus_decoder *self = state;
    avcodec_free_context(&self->codec);
    av_packet_free(&self->packet);
    av_frame_free(&self->frame);
    tl_bag_free(&self->in);
    tl_bag_free(&self->out);
    tl_av_log_route(NULL);
    return 0;
}

static const struct tl_node_class tl_opus_decoder = {
    .name = "OpusDecoder",
    .help = "Turns Opus packets back into audio.",
    .inputs = (const struct tl_port[]){{.name = "encoded_audio", .help = "Opus packets", .capacity = 256}, {0}},
    .outputs = (const struct tl_port[]){{.name = "audio", .help = "A block of `f32` at 48 kHz for each packet"}, {0}},
    .state_size = sizeof(struct opus_decoder),
    .setup = setup,
    .process = process,
    .teardown = teardown,
};
TL_BUILTIN(tl_opus_decoder);
