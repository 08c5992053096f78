// HDR to sRGB. Shown as they are, the PQ and HLG images that phones record look grey and flat.
#pragma once

#include <stdbool.h>

#include <libavutil/frame.h>

#define TL_TONE_MAP_STEPS 4096

struct tl_tone_map {
    bool wide_gamut;
    float light[TL_TONE_MAP_STEPS];  // by signal; 1 is a white page
    uint8_t srgb[TL_TONE_MAP_STEPS]; // by light, from 0 to 1
};

static inline bool tl_is_hdr(enum AVColorTransferCharacteristic transfer)
{
    return transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67;
}

void tl_tone_map_init(struct tl_tone_map *map, enum AVColorTransferCharacteristic transfer,
                      enum AVColorPrimaries primaries);

// Rewrites each row of an RGBA64 image as RGBA8, in the row's first half.
void tl_tone_map_apply(const struct tl_tone_map *map, AVFrame *image);
