#include "file/video_reader.h"

#include <stdlib.h>

#include "common/video_bag.h"
#include "ffmpeg/av_log.h"
#include "ffmpeg/compat.h"
#include "ffmpeg/container.h"
#include "ffmpeg/hw_decode.h"
#include "file/timeline.h"

// A demuxer or decoder often gets past damage if it is asked again, but some repeat one error for ever.
#define MAX_ERRORS_IN_A_ROW 1000
// A frame is stored at most this long after one that is shown later.
#define MAX_REORDERING_NS (2 * TL_SECOND)

struct tl_video_reader {
    AVFormatContext *container;
    AVStream *stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *frame;
    struct tl_orientation orientation;
    struct tl_timeline timeline;
    struct tl_damage damage;
    int64_t usual_duration_ns;
    int errors_in_a_row;
    bool flushing;
    bool is_demux_only; // the decoder is empty, and can go on only from a key frame
};

// WebM stores alpha beside each frame, where only libvpx looks for it.
static const AVCodec *find_decoder(const AVStream *stream)
{
    enum AVCodecID id = stream->codecpar->codec_id;
    const AVDictionaryEntry *alpha = av_dict_get(stream->metadata, "alpha_mode", NULL, 0);
    const AVCodec *codec = NULL;
    if (alpha && *alpha->value == '1' && (id == AV_CODEC_ID_VP8 || id == AV_CODEC_ID_VP9))
        codec = avcodec_find_decoder_by_name(id == AV_CODEC_ID_VP8 ? "libvpx" : "libvpx-vp9");
    return codec ? codec : avcodec_find_decoder(id);
}

static int open_decoder(struct tl_video_reader *reader, struct tl_error *err)
{
    const AVCodecParameters *params = reader->stream->codecpar;
    const AVCodec *codec = find_decoder(reader->stream);
    if (!codec)
        return tl_fail(err, "this FFmpeg has no decoder for its video (%s). Convert it to H.264",
                       params->codec_id ? avcodec_get_name(params->codec_id) : av_fourcc2str(params->codec_tag));
    if (tl_video_check_size(params->width, params->height, err) < 0)
        return -1;

    reader->decoder = avcodec_alloc_context3(codec);
    reader->packet = av_packet_alloc();
    reader->frame = av_frame_alloc();
    if (!reader->decoder || !reader->packet || !reader->frame ||
        avcodec_parameters_to_context(reader->decoder, params) < 0)
        return tl_fail(err, "out of memory");

    reader->decoder->pkt_timebase = reader->stream->time_base;
    reader->decoder->thread_count = 0;                 // by the number of cores
    reader->decoder->flags |= AV_CODEC_FLAG_UNALIGNED; // else a crop on the left is rounded down
    tl_av_log_quieten(reader->decoder);
    tl_hw_decode_attach(reader->decoder);
    int status = avcodec_open2(reader->decoder, codec, NULL);
    if (status < 0)
        return tl_fail(err, "its %s video cannot be decoded (%s). Try another copy", codec->name, av_err2str(status));
    return 0;
}

static int open_parts(struct tl_video_reader *reader, const char *path, struct tl_error *err)
{
    reader->container = tl_container_open(path, err);
    if (!reader->container)
        return -1;
    reader->stream = tl_container_video(reader->container, err);
    if (!reader->stream)
        return -1;

    AVRational rate = av_guess_frame_rate(reader->container, reader->stream, NULL);
    reader->usual_duration_ns =
        rate.num > 0 && rate.den > 0 ? av_rescale(TL_SECOND, rate.den, rate.num) : TL_SECOND / 25;
    reader->timeline.may_jump = reader->container->iformat->flags & AVFMT_TS_DISCONT;
    reader->orientation = tl_orientation_from_matrix(tl_av_display_matrix(reader->stream));
    return open_decoder(reader, err);
}

struct tl_video_reader *tl_video_reader_open(const char *path, struct tl_error *err)
{
    tl_av_take_errors(); // those so far are not about this reading
    struct tl_video_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        tl_fail(err, "out of memory");
    else if (open_parts(reader, path, err) == 0)
        return reader;
    tl_video_reader_close(reader);
    return NULL;
}

void tl_video_reader_close(struct tl_video_reader *reader)
{
    if (!reader)
        return;
    av_frame_free(&reader->frame);
    av_packet_free(&reader->packet);
    avcodec_free_context(&reader->decoder);
    tl_container_close(reader->container);
    free(reader);
}

static void decode(struct tl_video_reader *reader, const AVPacket *packet)
{
    if (avcodec_send_packet(reader->decoder, packet) < 0)
        reader->damage.lost++;
}

static int64_t to_ns(const struct tl_video_reader *reader, int64_t ticks)
{
    return ticks == AV_NOPTS_VALUE ? TL_NO_TIME : av_rescale_q(ticks, reader->stream->time_base, TL_NANOSECONDS);
}

static void place(struct tl_video_reader *reader, int64_t stamp_ns, int64_t duration_ns, struct tl_file_image *image)
{
    if (duration_ns <= 0)
        duration_ns = FFMAX(reader->usual_duration_ns, 1);
    image->position_ns = tl_timeline_place(&reader->timeline, stamp_ns, duration_ns);
    image->origin_ns = -reader->timeline.offset_ns;
    image->end_ns = reader->timeline.end_ns;
}

// Only a frame that is later than those before it moves the timeline on.
static enum tl_step time_packet(struct tl_video_reader *reader, const AVPacket *packet, struct tl_file_image *image)
{
    reader->damage.frames = reader->damage.packets;
    int64_t stamp_ns = to_ns(reader, packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts);
    int64_t latest_ns = reader->timeline.last_ns - reader->timeline.offset_ns;
    if (packet->flags & AV_PKT_FLAG_DISCARD || (stamp_ns <= latest_ns && stamp_ns > latest_ns - MAX_REORDERING_NS))
        return TL_STEP_AGAIN;
    image->frame = NULL;
    place(reader, stamp_ns, to_ns(reader, packet->duration), image);
    return TL_STEP_FOUND;
}

static enum tl_step take_packet(struct tl_video_reader *reader, bool demux_only, struct tl_file_image *image)
{
    if (demux_only && !reader->is_demux_only && reader->damage.frames > 0) {
        avcodec_flush_buffers(reader->decoder);
        reader->is_demux_only = true;
    } else if (!demux_only && reader->packet->flags & AV_PKT_FLAG_KEY) {
        reader->is_demux_only = false;
    }
    if (reader->is_demux_only)
        return time_packet(reader, reader->packet, image);
    decode(reader, reader->packet);
    return TL_STEP_AGAIN;
}

static enum tl_step read_packet(struct tl_video_reader *reader, bool demux_only, struct tl_file_image *image)
{
    AVPacket *packet = reader->packet;
    int status = av_read_frame(reader->container, packet);
    if (status >= 0) {
        // To a decoder, an empty packet means the end. In a file it means that the last frame stays.
        bool is_video = packet->stream_index == reader->stream->index && packet->size > 0;
        reader->errors_in_a_row = 0;
        tl_damage_note_packet(&reader->damage, packet, reader->container->streams[packet->stream_index], is_video);
        enum tl_step step = is_video ? take_packet(reader, demux_only, image) : TL_STEP_AGAIN;
        av_packet_unref(packet);
        return step;
    }

    if (status != AVERROR_EOF && status != AVERROR(EAGAIN))
        reader->damage.in_container = true;
    if (status == AVERROR_EOF || ++reader->errors_in_a_row >= MAX_ERRORS_IN_A_ROW) {
        reader->flushing = true;
        reader->errors_in_a_row = 0;
        decode(reader, NULL); // it still holds the frames that it had to reorder
    }
    return TL_STEP_AGAIN;
}

static void describe(struct tl_video_reader *reader, struct tl_file_image *image)
{
    AVFrame *frame = reader->frame;
    frame->sample_aspect_ratio = av_guess_sample_aspect_ratio(reader->container, reader->stream, frame);

    // A bitstream states its orientation now and then, and it holds until the next time.
    const AVFrameSideData *matrix = av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (matrix && matrix->size >= 9 * sizeof(int32_t))
        reader->orientation = tl_orientation_from_matrix((const int32_t *)matrix->data);

    image->frame = frame;
    image->orientation = reader->orientation;
    place(reader, to_ns(reader, frame->best_effort_timestamp), to_ns(reader, tl_av_frame_duration(frame)), image);
}

enum tl_step tl_video_reader_step(struct tl_video_reader *reader, bool demux_only, struct tl_file_image *image)
{
    int status = tl_hw_decode_receive(reader->decoder, reader->frame);
    if (status >= 0) {
        reader->errors_in_a_row = 0;
        tl_damage_note_frame(&reader->damage, reader->frame);
        describe(reader, image);
        return TL_STEP_FOUND;
    }
    if (status == AVERROR(EAGAIN) && !reader->flushing)
        return read_packet(reader, demux_only, image);
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF && reader->errors_in_a_row++ < MAX_ERRORS_IN_A_ROW) {
        if (reader->errors_in_a_row == 1)
            reader->damage.lost++;
        return TL_STEP_AGAIN;
    }
    tl_damage_finish(&reader->damage, reader->container, reader->stream, reader->timeline.jumped);
    return TL_STEP_END;
}

const struct tl_damage *tl_video_reader_damage(const struct tl_video_reader *reader)
{
    return &reader->damage;
}
