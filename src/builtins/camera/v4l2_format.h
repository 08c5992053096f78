// What the bytes in a V4L2 buffer mean.
#pragma once

#include <linux/videodev2.h>
#include <stdbool.h>

#include <libavutil/frame.h>

struct tl_v4l2_format {
    uint32_t fourcc;
    const char *name;          // as in the config
    enum AVPixelFormat pixels; // none for JPEG
};

// The best first. Ends with a zeroed entry.
extern const struct tl_v4l2_format tl_v4l2_known_formats[];

static inline bool tl_v4l2_has_color(const struct tl_v4l2_format *format)
{
    return format->pixels != AV_PIX_FMT_GRAY8 && format->pixels != AV_PIX_FMT_GRAY16LE;
}

// For a known format that is not JPEG. Points the empty `image` at `data`, which it borrows until it is unreferenced.
// False when `size` is too small.
bool tl_v4l2_image(const struct v4l2_pix_format *format, uint8_t *data, size_t size, AVFrame *image);
