// FFmpeg's own log, which is one per process.
#pragma once

#include <libavcodec/avcodec.h>

#include <tatolab/tatolab.h>

// Sends it to the node's log from now on, or with NULL nowhere. Call it before anything else of FFmpeg's.
void tl_av_log_route(struct tl_context *ctx);

// Webcams' JPEGs have harmless flaws that FFmpeg calls errors. One that cannot be decoded fails its call too.
static inline void tl_av_log_quieten(AVCodecContext *decoder)
{
    if (decoder->codec_id == AV_CODEC_ID_MJPEG)
        decoder->log_level_offset = AV_LOG_WARNING - AV_LOG_FATAL;
}

// Some damage is reported in no other way: demuxers and decoders log an error and go on.
struct tl_av_errors {
    uint64_t by_demuxers;
    uint64_t by_others;
    char latest[256];
    uint64_t rtp_losses; // runs of packets that never came
    char digest[32];     // the algorithm that a server last asked a login to use
};

// The errors that were logged since the last call. Any thread.
struct tl_av_errors tl_av_take_errors(void);
