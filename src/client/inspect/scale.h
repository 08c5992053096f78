// Making a frame smaller. Both ways return packed RGBA8 for the caller to free, or NULL.
#pragma once

#include <stdint.h>

#include "shm/holder.h"

struct tl_image {
    const uint8_t *pixels; // packed RGBA8
    uint32_t width, height;
};

// Each pixel is the mean of those that it covers, so that a thin line fades and does not vanish. Any thread.
uint8_t *tl_image_shrink(struct tl_image from, uint32_t width, uint32_t height);

// Each pixel is the mean of four of those that it covers, in a frame that is held. Sets errno on failure.
uint8_t *tl_image_sample(const struct tl_frame *frame, uint32_t width, uint32_t height);
