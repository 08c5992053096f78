// What the bytes in a V4L2 buffer of YUYV or NV12 mean.
#pragma once

#include <linux/videodev2.h>
#include <stdbool.h>

#include <libavutil/frame.h>

// Points the empty `image` at `data`, which it borrows until it is unreferenced. False when `size` is too small.
bool tl_v4l2_image(const struct v4l2_pix_format *format, uint8_t *data, size_t size, AVFrame *image);
