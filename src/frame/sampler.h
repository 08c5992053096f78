// Reads a part of an image at another size, a row at a time. It scales first and converts after, so that a large frame
// costs no more than one pass over its own bytes.
#pragma once

#include "frame/scale.h"

// Red, green, blue and alpha, of which any may be the same memory.
struct tl_channels {
    const uint8_t *rows[4];
};

struct tl_sampler {
    const struct tl_kernels *kernels;
    const struct tl_image *image;
    struct tl_rect part;
    size_t width;
    bool is_scaled;
    struct tl_scaler scalers[3];
    struct tl_from_yuv from_yuv;
    struct tl_to_yuv to_gray;

    // One row each.
    uint8_t *memory, *luma, *gray, *opaque, *channels[2][4];
    int16_t *chroma[2];
};

// Borrows `image`. False when out of memory. Call tl_sampler_free either way.
bool tl_sampler_init(struct tl_sampler *sampler, const struct tl_kernels *kernels, const struct tl_image *image,
                     struct tl_placement placement);
void tl_sampler_free(struct tl_sampler *sampler);

// The rows stay valid until the next but one is read.
struct tl_channels tl_sample_colour(const struct tl_sampler *sampler, size_t y, bool wants_alpha);
// These stay valid until the next is read.
const uint8_t *tl_sample_gray(const struct tl_sampler *sampler, size_t y);
// Of a deep image, in its own units.
const float *tl_sample_deep(const struct tl_sampler *sampler, size_t y);

// The value of white in a deep format.
static inline float tl_white_of(enum tl_format format)
{
    return format == TL_FORMAT_GRAY16 ? UINT16_MAX : 1;
}
