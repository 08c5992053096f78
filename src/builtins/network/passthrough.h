// A camera's `encoded_video` output, not re-encoded. Only the framing changes: Annex B, with the parameter sets
// repeated at each sync point, since many cameras send them once.
#pragma once

#include <libavcodec/avcodec.h>

#include <tatolab/tatolab.h>

// One thread at a time.
struct tl_passthrough;

static inline bool tl_passthrough_takes(enum AVCodecID codec)
{
    return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC;
}

// NULL on failure, with the bare cause in `err`.
struct tl_passthrough *tl_passthrough_open(struct tl_output *output, const AVCodecParameters *coded,
                                           struct tl_error *err);
// Accepts NULL.
void tl_passthrough_close(struct tl_passthrough *self);

// Takes every packet from the first sync point on, with `pts` and `dts` on our clock. False when it is lost.
bool tl_passthrough_send(struct tl_passthrough *self, const AVPacket *packet);
