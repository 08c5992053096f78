// Maps an encoded bag's codec and colour names to FFmpeg's enums, and back.
#pragma once

#include <libavcodec/avcodec.h>

#include "common/encoded_bag.h"

struct tl_av_color {
    enum AVColorPrimaries primaries;
    enum AVColorTransferCharacteristic transfer;
    enum AVColorSpace matrix;
    enum AVColorRange range;
};

enum AVCodecID tl_av_codec_id(enum tl_codec codec);

// Empty when the matrix is unspecified.
struct tl_encoded_color tl_av_color_to_names(struct tl_av_color color);
// A name that FFmpeg does not know gives "unspecified".
struct tl_av_color tl_av_color_from_names(const struct tl_encoded_color *names);
