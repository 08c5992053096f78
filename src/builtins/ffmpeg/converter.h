// Makes frames of decoded pictures, as a player would show them: upright, with square pixels, in full-range RGBA.
#pragma once

#include <libavutil/frame.h>

#include "common/video_bag.h"
#include "ffmpeg/orientation.h"

// One thread at a time. The pictures' size and format may change at any time.
struct tl_converter;

// NULL when out of memory.
struct tl_converter *tl_converter_new(void);
// Accepts NULL.
void tl_converter_free(struct tl_converter *converter);

// Larger pictures are from now on scaled down to fit, before they are turned. They keep their shape.
void tl_converter_limit(struct tl_converter *converter, int max_width, int max_height);

// Gets ready for `picture`, whose tags it completes. Fails when such a picture cannot be converted.
int tl_converter_prepare(struct tl_converter *converter, AVFrame *picture, struct tl_error *err);

// A new frame of the picture that was just prepared, for the caller to release. NULL on failure.
struct tl_frame *tl_converter_run(struct tl_converter *converter, struct tl_context *ctx, const AVFrame *picture,
                                  struct tl_orientation orientation, int64_t timestamp_ns, struct tl_error *err);

// Of the frame that the prepared picture gives.
struct tl_color tl_converter_color(const struct tl_converter *converter);
