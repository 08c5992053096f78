// ffmpeg/ has what the FFmpeg nodes share: demuxing (container), audio decoding (audio_track), making frames
// (converter, over image, color, orientation and tone_map), decoding on a GPU (hw_decode) and logging (av_log).
//
// This file hides the API's changes since FFmpeg 5.1.
#pragma once

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#define TL_NANOSECONDS ((AVRational){1, 1000000000})

// In the stream's time base; 0 when unknown.
static inline int64_t tl_av_frame_duration(const AVFrame *frame)
{
#if LIBAVUTIL_VERSION_MAJOR >= 58
    return frame->duration;
#else
    return frame->pkt_duration;
#endif
}

// The nine numbers that the container holds, or NULL.
static inline const int32_t *tl_av_display_matrix(const AVStream *stream)
{
    size_t size = 0;
#if LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 15, 100)
    const AVPacketSideData *entry = av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const void *data = entry ? entry->data : NULL;
    if (entry)
        size = entry->size;
#else
    const void *data = av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
#endif
    return size >= 9 * sizeof(int32_t) ? data : NULL;
}
