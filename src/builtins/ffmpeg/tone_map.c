// The curves are those of ITU-R BT.2100, the white level is from BT.2408 and the change of primaries from BT.2087.
#include "ffmpeg/tone_map.h"

#include <math.h>
#include <string.h>

#define WHITE_NITS 203.0
// Linear up to here. Brighter light is compressed into the range above.
#define KNEE 0.5F
#define LAST_STEP (TL_TONE_MAP_STEPS - 1)

static double pq_nits(double signal)
{
    double power = pow(signal, 1 / 78.84375);
    return 10000 * pow(fmax(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power), 1 / 0.1593017578125);
}

// For a 1000-nit screen. Its gamma is applied to each channel rather than to luminance, so that one table does it.
static double hlg_nits(double signal)
{
    double scene = signal <= 0.5 ? signal * signal / 3 : (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
    return 1000 * pow(scene, 1.2);
}

void tl_tone_map_init(struct tl_tone_map *map, enum AVColorTransferCharacteristic transfer,
                      enum AVColorPrimaries primaries)
{
    map->wide_gamut = primaries == AVCOL_PRI_BT2020;
    for (int step = 0; step <= LAST_STEP; step++) {
        double x = (double)step / LAST_STEP;
        map->light[step] = (float)((transfer == AVCOL_TRC_SMPTE2084 ? pq_nits(x) : hlg_nits(x)) / WHITE_NITS);
        map->srgb[step] = (uint8_t)lround(255 * (x <= 0.0031308 ? 12.92 * x : 1.055 * pow(x, 1 / 2.4) - 0.055));
    }
}

static uint8_t encode(const struct tl_tone_map *map, float light)
{
    return map->srgb[av_clip((int)(light * LAST_STEP + 0.5F), 0, LAST_STEP)];
}

static void map_pixel(const struct tl_tone_map *map, const uint16_t in[4], uint8_t out[4])
{
    float r = map->light[in[0] >> 4], g = map->light[in[1] >> 4], b = map->light[in[2] >> 4];
    float red = r, green = g, blue = b;
    if (map->wide_gamut) {
        red = 1.6605F * r - 0.5876F * g - 0.0728F * b;
        green = -0.1246F * r + 1.1329F * g - 0.0083F * b;
        blue = -0.0182F * r - 0.1006F * g + 1.1187F * b;
    }

    // One gain for all three keeps the hue.
    float peak = FFMAX3(red, green, blue), over = peak - KNEE;
    float gain = over > 0 ? (KNEE + (1 - KNEE) * over / (over + 1 - KNEE)) / peak : 1;
    out[0] = encode(map, red * gain);
    out[1] = encode(map, green * gain);
    out[2] = encode(map, blue * gain);
    out[3] = (uint8_t)(in[3] >> 8);
}

void tl_tone_map_apply(const struct tl_tone_map *map, AVFrame *image)
{
    for (ptrdiff_t y = 0; y < image->height; y++) {
        uint8_t *row = image->data[0] + y * image->linesize[0];
        for (ptrdiff_t x = 0; x < image->width; x++) {
            uint16_t in[4];
            memcpy(in, row + x * 8, sizeof in);
            map_pixel(map, in, row + x * 4);
        }
    }
}
