#include "codec/level.h"

struct level {
    int idc;
    int64_t pixels, kbps;
};

// For the High profile, which counts in macroblocks of 256 pixels, and for the Main profile and tier.
static const struct level h264[] = {
    {31, 921600, 17500},    {40, 2097152, 25000},    {41, 2097152, 62500},
    {50, 5033164, 168750},  {51, 8388608, 300000},   {52, 9437184, 300000},
    {60, 35651584, 300000}, {62, 35651584, 1000000}, {0},
};
static const struct level h265[] = {
    {93, 983040, 10000},    {120, 2228224, 12000},   {123, 2228224, 20000},
    {150, 8912896, 25000},  {153, 8912896, 40000},   {156, 8912896, 60000},
    {180, 35651584, 60000}, {186, 35651584, 240000}, {0},
};

int tl_codec_level(enum tl_codec codec, int width, int height, int64_t peak_bps)
{
    int64_t across = (width + 15) & ~15, down = (height + 15) & ~15, longer = across > down ? across : down;
    const struct level *level = codec == TL_CODEC_H264 ? h264 : h265;
    while (level[1].idc &&
           (across * down > level->pixels || longer * longer > 8 * level->pixels || peak_bps > level->kbps * 1000))
        level++;
    return level->idc;
}
