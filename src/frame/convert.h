// src/frame converts and scales images, for whoever reads one: tatolab/image.h is its API. It works a row at a time, so
// that every step stays in the cache. A `sampler` reads the source at the target's size, through a `scale`r for each
// plane if that is another size, and gives a row of each channel. `convert` and `tensor` store those in the target. The
// loops are the `kernels`, their weights are the `matrix`, and `depth` makes 16 bits or floats fit to be looked at.
#pragma once

#include "frame/kernels.h"

// Replaces the kernels that this processor would be given, for a test of the others. NULL undoes that.
void tl_convert_use_kernels(const struct tl_kernels *kernels);
const struct tl_kernels *tl_convert_kernels(void);

// Fails, with the reason, unless it is an image with pixels.
int tl_image_check(const struct tl_image *image, struct tl_error *err);
