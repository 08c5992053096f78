// A camera's `encoded_video` output. The pictures are as they came. Only their framing is made what bags promise:
// Annex B, with the parameter sets at each sync point, which many cameras give just once.
#pragma once

#include <libavcodec/avcodec.h>

#include <tatolab/tatolab.h>

// One thread at a time.
struct tl_camera_relay;

static inline bool tl_camera_relay_takes(enum AVCodecID codec)
{
    return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC;
}

// NULL on failure, with the bare cause in `err`.
struct tl_camera_relay *tl_camera_relay_open(struct tl_output *output, const AVCodecParameters *coded,
                                             struct tl_error *err);
// Accepts NULL.
void tl_camera_relay_close(struct tl_camera_relay *relay);

// Takes every packet from the first sync point on, with `pts` and `dts` on our clock. False when it is lost.
bool tl_camera_relay_send(struct tl_camera_relay *relay, const AVPacket *packet);
