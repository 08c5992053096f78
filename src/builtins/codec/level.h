// The levels of H.264 and H.265, from annex A of each.
#pragma once

#include "common/encoded_bag.h"

// The lowest common `level_idc` that allows such video at 30 frames a second, else the highest.
int tl_codec_level(enum tl_codec codec, int width, int height, int64_t peak_bps);
