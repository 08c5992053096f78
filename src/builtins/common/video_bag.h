// The bag that carries a frame.
#pragma once

#include <tatolab/tatolab.h>

// What an RGBA frame's values mean, by static H.273 names as FFmpeg spells them.
struct tl_color {
    const char *primaries;
    const char *transfer;
};

#define TL_SRGB ((struct tl_color){.primaries = "bt709", .transfer = "iec61966-2-1"})

// Empties `bag` and packs the frame and its `color_info`, with `extra` more pairs to follow.
void tl_video_bag_start(struct tl_bag *bag, const struct tl_frame *frame, struct tl_color color, size_t extra);

// Fails when a frame cannot be that large.
int tl_video_check_size(int64_t width, int64_t height, struct tl_error *err);
