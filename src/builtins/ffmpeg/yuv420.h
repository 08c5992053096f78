// Between RGBA and 8-bit 4:2:0, the layout of nearly all video. swscale is either fast at this or accurate: these loops
// are both, because the compiler can vectorize them.
#pragma once

#include <stdbool.h>

#include <libavutil/frame.h>

// Fills `image`, which is yuv420p or nv12 of even size, by its own matrix, in limited range with chroma on the left.
// Where it is larger than the packed `rgba`, the last column and row repeat. Alpha is left out.
void tl_yuv420_from_rgba(AVFrame *image, const uint8_t *rgba, int width, int height);

// Whether tl_yuv420_to_rgba takes `image`, whose tags are complete.
bool tl_yuv420_is_plain(const AVFrame *image);
// Writes packed, opaque pixels. Chroma is interpolated from where the image's tag puts it.
void tl_yuv420_to_rgba(const AVFrame *image, uint8_t *rgba);
