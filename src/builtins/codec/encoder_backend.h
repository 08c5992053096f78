// Hardware and software encoders, each set to give one packet per frame, in order and with no delay.
#pragma once

#include "ffmpeg/encoded_tags.h"

// Rate control assumes this frame rate, whatever the real one.
#define TL_NOMINAL_FPS 30

// In the order of preference.
enum tl_backend {
    TL_NVENC,
    TL_VAAPI,
    TL_SOFTWARE,
};

struct tl_encoder_params {
    enum tl_codec codec;
    enum tl_backend backend;
    int width, height;
    enum AVColorPrimaries primaries;
    enum AVColorTransferCharacteristic transfer;
    int64_t bitrate_bps; // 0 for constant quality
    double fps;          // the true rate, to which `bitrate_bps` applies
};

// 4:2:0 has no odd sizes, and H.265 no tiny ones. An image is padded to this length, and a decoder trims it again.
static inline int tl_coded_length(enum tl_codec codec, int length)
{
    return FFMAX(length + length % 2, codec == TL_CODEC_H265 ? 16 : 2);
}

// FFmpeg's name for it, such as "libx264".
const char *tl_backend_name(enum tl_backend backend, enum tl_codec codec);

// Unrefs `image` and gives it the size, format and colour tags to send, but no buffer. NULL on failure, with only the
// cause in `err`. Free the result with avcodec_free_context.
AVCodecContext *tl_backend_open(const struct tl_encoder_params *params, AVFrame *image, struct tl_error *err);

// As avcodec_send_frame, by way of the device's memory where that is needed. An image of type I becomes a sync point.
int tl_backend_send(AVCodecContext *encoder, const AVFrame *image);
