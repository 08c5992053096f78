#include "ffmpeg/audio_track.h"

#include <stdlib.h>

#include <libswresample/swresample.h>

#include "ffmpeg/compat.h"

// Matroska and FLV round their stamps to a millisecond.
#define MIN_TOLERANCE_NS (3 * TL_MILLISECOND)
#define MAX_ERRORS_IN_A_ROW 100

struct tl_audio_track {
    AVCodecContext *decoder;
    AVRational time_base;
    AVFrame *decoded, *interleaved;
    SwrContext *interleaver;
    struct tl_audio_clock clock;
    int64_t longest_block_ns;
    uint64_t lost;
    struct tl_bag bag;
};

static int open_decoder(struct tl_audio_track *track, const AVStream *stream, struct tl_error *err)
{
    const AVCodec *codec = avcodec_find_decoder(stream->codecpar->codec_id);
    if (!codec)
        return tl_fail(err, "this FFmpeg has no decoder for its sound (%s). Convert it to AAC or Opus",
                       avcodec_get_name(stream->codecpar->codec_id));

    track->decoder = avcodec_alloc_context3(codec);
    track->decoded = av_frame_alloc();
    track->interleaved = av_frame_alloc();
    track->interleaver = swr_alloc();
    if (!track->decoder || !track->decoded || !track->interleaved || !track->interleaver ||
        avcodec_parameters_to_context(track->decoder, stream->codecpar) < 0)
        return tl_fail(err, "out of memory");

    track->time_base = track->decoder->pkt_timebase = stream->time_base;
    int status = avcodec_open2(track->decoder, codec, NULL);
    if (status < 0)
        return tl_fail(err, "its %s sound cannot be decoded (%s)", codec->name, av_err2str(status));
    return 0;
}

struct tl_audio_track *tl_audio_track_open(const AVStream *stream, struct tl_error *err)
{
    struct tl_audio_track *track = calloc(1, sizeof *track);
    if (!track)
        tl_fail(err, "out of memory");
    else if (open_decoder(track, stream, err) == 0)
        return track;
    tl_audio_track_close(track);
    return NULL;
}

void tl_audio_track_close(struct tl_audio_track *track)
{
    if (!track)
        return;
    tl_bag_free(&track->bag);
    swr_free(&track->interleaver);
    av_frame_free(&track->interleaved);
    av_frame_free(&track->decoded);
    avcodec_free_context(&track->decoder);
    free(track);
}

static void lose_packet(struct tl_audio_track *track)
{
    track->lost++;
    track->clock.is_running = false;
}

void tl_audio_track_feed(struct tl_audio_track *track, const AVPacket *packet)
{
    if (packet && packet->size == 0) // a decoder would take it for the end
        return;
    if (avcodec_send_packet(track->decoder, packet) < 0 && packet)
        lose_packet(track);
}

static int convert(struct tl_audio_track *track, enum AVSampleFormat format)
{
    AVFrame *target = track->interleaved;
    av_frame_unref(target);
    target->format = format;
    target->sample_rate = track->decoded->sample_rate;
    int status = av_channel_layout_copy(&target->ch_layout, &track->decoded->ch_layout);
    return status < 0 ? status : swr_convert_frame(track->interleaver, target, track->decoded);
}

// NULL on failure.
static const AVFrame *interleave(struct tl_audio_track *track, enum AVSampleFormat format)
{
    AVFrame *frame = track->decoded;
    if (frame->format == format)
        return frame;

    // Nothing is remixed, so a default layout can replace one that swresample does not know.
    int channels = frame->ch_layout.nb_channels;
    av_channel_layout_uninit(&frame->ch_layout);
    av_channel_layout_default(&frame->ch_layout, channels);
    if (convert(track, format) < 0) { // a broadcast changes its format between programmes
        swr_close(track->interleaver);
        if (convert(track, format) < 0)
            return NULL;
    }
    return track->interleaved;
}

static bool describe(struct tl_audio_track *track, struct tl_audio *audio)
{
    const AVFrame *frame = track->decoded;
    bool is_i16 = av_get_packed_sample_fmt(frame->format) == AV_SAMPLE_FMT_S16;
    struct tl_audio_format format = {is_i16 ? TL_I16 : TL_F32, frame->sample_rate, frame->ch_layout.nb_channels};
    if (format.rate < TL_AUDIO_MIN_RATE || format.rate > TL_AUDIO_MAX_RATE || format.channels < 1 ||
        format.channels > TL_AUDIO_MAX_CHANNELS)
        return false;
    const AVFrame *packed = interleave(track, is_i16 ? AV_SAMPLE_FMT_S16 : AV_SAMPLE_FMT_FLT);
    if (!packed)
        return false;

    int64_t stamp = frame->best_effort_timestamp;
    *audio = (struct tl_audio){
        .format = format,
        .samples = packed->data[0],
        .count = packed->nb_samples,
        .timestamp_ns = stamp == AV_NOPTS_VALUE ? TL_NO_TIME : av_rescale_q(stamp, track->time_base, TL_NANOSECONDS),
    };
    return true;
}

static bool decode(struct tl_audio_track *track, struct tl_audio *audio)
{
    for (int errors = 0; errors < MAX_ERRORS_IN_A_ROW; errors++) {
        int status = avcodec_receive_frame(track->decoder, track->decoded);
        if (status == AVERROR(EAGAIN) || status == AVERROR_EOF)
            return false;
        if (status >= 0 && describe(track, audio))
            return true;
        if (errors == 0)
            lose_packet(track);
    }
    return false;
}

// A missing packet shows as a gap. Vorbis mixes long blocks with short, and its stamps are off by up to half a long
// one.
static void smooth(struct tl_audio_track *track, struct tl_audio *audio)
{
    track->longest_block_ns = FFMAX(track->longest_block_ns, tl_audio_duration_ns(audio));
    tl_audio_clock_stamp(&track->clock, audio, FFMAX(track->longest_block_ns * 3 / 4, MIN_TOLERANCE_NS));
}

bool tl_audio_track_next(struct tl_audio_track *track, struct tl_audio *audio)
{
    if (!decode(track, audio))
        return false;
    smooth(track, audio);
    return true;
}

uint64_t tl_audio_track_take_lost(struct tl_audio_track *track)
{
    uint64_t lost = track->lost;
    track->lost = 0;
    return lost;
}

void tl_audio_track_relay(struct tl_audio_track *track, struct tl_context *ctx, struct tl_output *output,
                          const AVPacket *packet, int64_t timestamp_ns)
{
    tl_audio_track_feed(track, packet);
    for (struct tl_audio audio; decode(track, &audio); timestamp_ns = TL_NO_TIME) {
        audio.timestamp_ns = timestamp_ns;
        smooth(track, &audio);
        tl_audio_bag_start(&track->bag, &audio, 0);
        tl_write(output, &track->bag, audio.timestamp_ns);
    }
    tl_count_lost(ctx, tl_audio_track_take_lost(track));
}
