// What a decoded picture's values mean.
#ifndef TL_BUILTINS_COLOR_H
#define TL_BUILTINS_COLOR_H

#include <libavutil/frame.h>

// Fills in the colour tags that `frame` lacks, with what players assume.
void tl_color_guess(AVFrame *frame);

#endif
