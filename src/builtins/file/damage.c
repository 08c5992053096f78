#include "file/damage.h"

#include <math.h>

#include <libavutil/parseutils.h>

#include "ffmpeg/av_log.h"

// Intact files end this far short of their stated length, from rounding and a last frame of unknown duration.
#define LENGTH_TOLERANCE_S 1.0

void tl_damage_note_packet(struct tl_damage *damage, const AVPacket *packet, const AVStream *its_stream, bool is_video)
{
    if (packet->flags & AV_PKT_FLAG_CORRUPT)
        damage->in_container = true;
    if (is_video && packet->flags & AV_PKT_FLAG_DISCARD)
        damage->hidden_packets++;
    else if (is_video)
        damage->packets++;

    int64_t stamp = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    if (stamp != AV_NOPTS_VALUE) {
        double end_s = ((double)stamp + (double)packet->duration) * av_q2d(its_stream->time_base);
        damage->reached_s = fmax(damage->reached_s, end_s);
    }
}

void tl_damage_note_frame(struct tl_damage *damage, const AVFrame *frame)
{
    damage->frames++;
    if (frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT)
        damage->in_frames = true;
}

// 0 when the file does not say.
static double stated_length_s(const AVFormatContext *container)
{
    bool known = container->duration > 0 && container->duration_estimation_method != AVFMT_DURATION_FROM_BITRATE;
    // In MP4 a duration of all ones means "unknown", which FFmpeg takes for a number.
    for (unsigned i = 0; i < container->nb_streams; i++)
        known &= container->streams[i]->duration != UINT32_MAX;
    return known ? (double)container->duration / AV_TIME_BASE : 0;
}

static double video_length_s(const AVFormatContext *container, const AVStream *video)
{
    if (stated_length_s(container) == 0)
        return 0;
    if (video->duration > 0)
        return (double)video->duration * av_q2d(video->time_base);

    // Matroska gives the time at which a track ends, in a tag.
    const AVDictionaryEntry *tag = av_dict_get(video->metadata, "DURATION", NULL, AV_DICT_IGNORE_SUFFIX);
    int64_t end_us = 0;
    if (!tag || av_parse_time(&end_us, tag->value, 1) < 0)
        end_us = container->duration;
    double start_s = video->start_time > 0 ? (double)video->start_time * av_q2d(video->time_base) : 0;
    return (double)end_us / AV_TIME_BASE - start_s;
}

static int64_t stated_frames(const struct tl_damage *damage, const AVFormatContext *container, const AVStream *video,
                             bool clock_jumped)
{
    // In a fragmented file the count covers only the first fragment.
    if (video->nb_frames > 0 && video->nb_frames >= damage->packets + damage->hidden_packets)
        return video->nb_frames - damage->hidden_packets;

    AVRational rate = video->avg_frame_rate.num > 0 ? video->avg_frame_rate : video->r_frame_rate;
    if (clock_jumped || rate.num <= 0 || rate.den <= 0)
        return 0;
    return llround(av_clipd(video_length_s(container, video) * av_q2d(rate), 0, INT32_MAX));
}

void tl_damage_finish(struct tl_damage *damage, const AVFormatContext *container, const AVStream *video,
                      bool clock_jumped)
{
    struct tl_av_errors errors = tl_av_take_errors();
    bool ends_early = !clock_jumped && stated_length_s(container) > damage->reached_s + LENGTH_TOLERANCE_S;
    if (errors.by_demuxers)
        damage->in_container = true;
    bool container_in_doubt = damage->in_container || ends_early;

    int64_t expected = damage->frames;
    if (container_in_doubt || tl_damage_is_seen(damage) || errors.by_others)
        expected = FFMAX(expected, damage->packets);
    if (container_in_doubt)
        expected = FFMAX(expected, stated_frames(damage, container, video, clock_jumped));
    damage->lost = FFMAX(damage->lost, expected - damage->frames);
}
