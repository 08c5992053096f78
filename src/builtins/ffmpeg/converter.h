// Makes frames of decoded images, as a player would show them: upright, with square pixels. An image that is so
// already, in one of our formats, is only copied. Any other becomes RGBA.
#pragma once

#include <libavutil/frame.h>

#include "common/video_bag.h"
#include "ffmpeg/orientation.h"

// One thread at a time. The images' size and format may change at any time.
struct tl_converter;

// NULL when out of memory.
struct tl_converter *tl_converter_new(void);
// Accepts NULL.
void tl_converter_free(struct tl_converter *converter);

// Scales larger images down to fit, before rotation. The aspect ratio is kept.
void tl_converter_limit(struct tl_converter *converter, int max_width, int max_height);

// Gets ready for `image`, whose tags it completes. Fails when such an image cannot be converted.
int tl_converter_prepare(struct tl_converter *converter, AVFrame *image, struct tl_error *err);

// Prepares and converts. The caller releases the frame. NULL on failure.
struct tl_frame *tl_converter_run(struct tl_converter *converter, struct tl_context *ctx, AVFrame *image,
                                  struct tl_orientation orientation, int64_t timestamp_ns, struct tl_error *err);

// Of the last frame made.
struct tl_color tl_converter_color(const struct tl_converter *converter);
