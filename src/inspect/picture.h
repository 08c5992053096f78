// Making a frame smaller.
#pragma once

#include <stdint.h>

struct tl_picture {
    const uint8_t *pixels; // packed RGBA8
    uint32_t width, height;
};

// Each pixel is the mean of those that it covers, so that a thin line fades and does not vanish; or, to save time, of
// no more than `samples` by `samples` of them. Returns pixels for the caller to free, or NULL. Any thread.
uint8_t *tl_picture_shrink(struct tl_picture from, uint32_t width, uint32_t height, uint32_t samples);
