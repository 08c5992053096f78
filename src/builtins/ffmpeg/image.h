// FFmpeg's images as Tatolab's.
#pragma once

#include <libavutil/frame.h>

#include <tatolab/image.h>

// Points `image` at the pixels of `frame`, whose tags are complete. False when no format of ours is the same.
bool tl_av_image(const AVFrame *frame, struct tl_image *image);
