// A float32 image as numpy's .npy file, since a PNG holds no floats.
#pragma once

#include <tatolab/image.h>

// Its rows have no gaps. Returns `*size` bytes for the caller to free, or NULL. Any thread.
void *tl_npy_encode(const struct tl_image *image, size_t *size, struct tl_error *err);
