#include "tracks/format.h"

#include <string.h>

#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>

#include "ffmpeg/compat.h"
#include "ffmpeg/encoded_tags.h"
#include "ffmpeg/nal.h"

#define MAX_HEADER_SIZE 16384
#define OPUS_HEAD_SIZE 19
#define OPUS_RATE 48000
#define AAC_SAMPLES 1024
#define VIDEO_TICKS 90000

// Appends those of the kinds from `first` to `last`.
static size_t copy_parameter_sets(enum tl_codec codec, const uint8_t *data, size_t size, enum tl_nal_kind first,
                                  enum tl_nal_kind last, uint8_t header[MAX_HEADER_SIZE], size_t used)
{
    for (struct tl_nal unit = {.rest = data, .end = data + size}; tl_nal_next(codec, &unit);)
        if (unit.kind >= first && unit.kind <= last)
            used = tl_nal_append(&unit, header, used, MAX_HEADER_SIZE);
    return used;
}

static size_t make_video_header(enum tl_codec codec, const uint8_t *data, size_t size, uint8_t header[MAX_HEADER_SIZE],
                                size_t *fixed_size)
{
    *fixed_size = copy_parameter_sets(codec, data, size, TL_NAL_VPS, TL_NAL_SPS, header, 0);
    return *fixed_size ? copy_parameter_sets(codec, data, size, TL_NAL_PPS, TL_NAL_PPS, header, *fixed_size) : 0;
}

// ISO 14496-3, section 1.6.2.1. 0 for a rate that AAC lacks.
static size_t make_aac_config(const struct tl_encoded *packet, uint8_t header[2])
{
    static const int rates[] = {96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000};
    const int low_complexity = 2;
    for (int index = 0; index < (int)FF_ARRAY_ELEMS(rates); index++)
        if (rates[index] == packet->sample_rate) {
            AV_WB16(header, (uint16_t)(low_complexity << 11 | index << 7 | packet->channels << 3));
            return 2;
        }
    return 0;
}

// RFC 7845, section 5.1.
static size_t make_opus_head(const struct tl_encoded *packet, uint8_t header[OPUS_HEAD_SIZE])
{
    static const uint8_t blank[OPUS_HEAD_SIZE] = {'O', 'p', 'u', 's', 'H', 'e', 'a', 'd', 1};
    memcpy(header, blank, sizeof blank);
    header[9] = (uint8_t)packet->channels;
    AV_WL16(header + 10, (uint16_t)packet->pre_skip);
    AV_WL32(header + 12, OPUS_RATE);
    return OPUS_HEAD_SIZE;
}

static bool has_shape(const struct tl_track_format *format, const struct tl_encoded *packet)
{
    return format && format->codec == packet->codec && format->width == packet->width &&
           format->height == packet->height && format->channels == packet->channels;
}

int tl_track_format_update(AVBufferRef **format, const struct tl_encoded *packet, struct tl_error *err)
{
    const struct tl_track_format *old = *format ? (const struct tl_track_format *)(*format)->data : NULL;
    bool is_audio = tl_codec_is_audio(packet->codec);
    if (is_audio && packet->channels > 2)
        return tl_fail(err, "it has %d channels; send mono or stereo", packet->channels);
    if (!is_audio && (FFMIN(packet->width, packet->height) < 1 || FFMAX(packet->width, packet->height) > UINT16_MAX))
        return tl_fail(err, "its `width` and `height` must be from 1 to %d", UINT16_MAX);

    uint8_t header[MAX_HEADER_SIZE] = {0};
    size_t fixed_size = 0,
           size = packet->codec == TL_CODEC_OPUS ? make_opus_head(packet, header)
                  : is_audio                     ? make_aac_config(packet, header)
                             : make_video_header(packet->codec, packet->bitstream, packet->size, header, &fixed_size);
    if (is_audio && size == 0)
        return tl_fail(err, "AAC has no `sample_rate` of %d", packet->sample_rate);
    if (packet->codec == TL_CODEC_AAC)
        fixed_size = size;
    bool is_alike = has_shape(old, packet) &&
                    (size == 0 || (fixed_size == old->fixed_size && memcmp(header, old->header, fixed_size) == 0));
    bool has_changing_pps = is_alike && size && packet->codec == TL_CODEC_H265 && !old->has_changing_pps &&
                            (size != old->header_size || memcmp(header, old->header, size) != 0);
    if (is_alike && !has_changing_pps)
        return 0;
    if (size == 0)
        return tl_fail(err, "it is a sync point without parameter sets. Send Annex B, with them at each sync point");

    av_buffer_unref(format);
    *format = av_buffer_alloc(sizeof(struct tl_track_format) + size);
    if (!*format)
        return tl_fail(err, "out of memory");
    struct tl_track_format *made = (struct tl_track_format *)(*format)->data;
    int rate = packet->codec == TL_CODEC_OPUS ? OPUS_RATE : packet->sample_rate;
    *made = (struct tl_track_format){packet->codec,    packet->width, packet->height, packet->channels, rate,
                                     packet->pre_skip, size,          fixed_size,     has_changing_pps};
    memcpy(made->header, header, size);
    return 0;
}

// RFC 6716, section 3.1.
static int64_t opus_duration_ns(const uint8_t *data, size_t size)
{
    static const int64_t silk_us[] = {10000, 20000, 40000, 60000}, celt_us[] = {2500, 5000, 10000, 20000};
    int config = data[0] >> 3, code = data[0] & 3;
    int64_t frame_us = config < 12 ? silk_us[config & 3] : config < 16 ? silk_us[config & 1] : celt_us[config & 3];
    int frames = code == 0 ? 1 : code < 3 ? 2 : size > 1 ? data[1] & 0x3f : 0;
    return FFMAX(frames, 1) * frame_us * TL_MICROSECOND;
}

int64_t tl_track_format_duration_ns(const struct tl_track_format *format, const uint8_t *data, size_t size)
{
    return format->codec == TL_CODEC_OPUS ? opus_duration_ns(data, size)
                                          : av_rescale(AAC_SAMPLES, TL_SECOND, format->sample_rate);
}

const uint8_t *tl_track_format_silence(const struct tl_track_format *format, size_t *size)
{
    static const uint8_t opus[] = {0xf8, 0xff, 0xfe}; // for any number of channels
    // An element of one channel, or of a pair, with no bands.
    static const uint8_t mono[] = {0x01, 0x18, 0x20, 0x07}, stereo[] = {0x21, 0x10, 0x04, 0x60, 0x8c, 0x1c};
    bool is_opus = format->codec == TL_CODEC_OPUS;
    *size = is_opus ? sizeof opus : format->channels == 1 ? sizeof mono : sizeof stereo;
    return is_opus ? opus : format->channels == 1 ? mono : stereo;
}

static void describe(AVStream *stream, const struct tl_sample *first)
{
    const struct tl_track_format *format = tl_sample_format(first);
    AVCodecParameters *codec = stream->codecpar;
    codec->codec_id = tl_av_codec_id(format->codec);
    codec->codec_type = avcodec_get_type(codec->codec_id);
    codec->width = format->width;
    codec->height = format->height;
    stream->time_base = (AVRational){1, tl_sample_is_video(first) ? VIDEO_TICKS : format->sample_rate};
    if (tl_sample_is_video(first))
        return;
    codec->sample_rate = format->sample_rate;
    codec->frame_size = (int)av_rescale(first->duration_ns, format->sample_rate, TL_SECOND);
    codec->initial_padding = format->pre_skip;
    av_channel_layout_default(&codec->ch_layout, format->channels);
}

AVStream *tl_track_format_add_stream(AVFormatContext *muxer, const struct tl_sample *first)
{
    const struct tl_track_format *format = tl_sample_format(first);
    AVStream *stream = avformat_new_stream(muxer, NULL);
    uint8_t *header = stream ? av_mallocz(MAX_HEADER_SIZE + AV_INPUT_BUFFER_PADDING_SIZE) : NULL;
    if (!header)
        return NULL;
    // The sample's own PPS may be newer than the format's.
    size_t size = tl_sample_is_video(first)
                      ? make_video_header(format->codec, first->data, first->size, header, &(size_t){0})
                      : 0;
    if (size == 0)
        memcpy(header, format->header, size = format->header_size);
    stream->codecpar->extradata = header;
    stream->codecpar->extradata_size = (int)size;
    describe(stream, first);
    return stream;
}

void tl_sample_to_packet(const struct tl_sample *sample, const AVStream *stream, int64_t start_ns, AVPacket *packet)
{
    packet->data = (uint8_t *)sample->data;
    packet->size = (int)sample->size;
    packet->stream_index = stream->index;
    packet->flags = sample->is_sync ? AV_PKT_FLAG_KEY : 0;
    packet->pts = av_rescale_q(sample->pts_ns - start_ns, TL_NANOSECONDS, stream->time_base);
    packet->dts = av_rescale_q(sample->dts_ns - start_ns, TL_NANOSECONDS, stream->time_base);
    packet->duration =
        av_rescale_q(sample->dts_ns + sample->duration_ns - start_ns, TL_NANOSECONDS, stream->time_base) - packet->dts;
}
