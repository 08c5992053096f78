// Stores rows in any format but YUV. An image in such a format is a tensor too, only with a stride.
#pragma once

#include <tatolab/image.h>

// Both have been checked. `stride` is the bytes from one row to the next.
int tl_tensor_fill(const struct tl_image *source, const struct tl_tensor *tensor, uint8_t *data, size_t stride,
                   struct tl_error *err);
