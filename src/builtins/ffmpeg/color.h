// What a decoded image's values mean.
#pragma once

#include <libavutil/frame.h>

// Fills in the colour tags that `frame` lacks, with what players assume.
void tl_color_guess(AVFrame *frame);
