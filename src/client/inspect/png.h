// Images as PNG files. Each function returns `*size` bytes for the caller to free, or NULL. Any thread.
#pragma once

#include <tatolab/image.h>

// Exact: 16-bit grey for gray16, and else the RGBA that a node would see.
void *tl_png_encode(const struct tl_image *image, size_t *size, struct tl_error *err);

// To be looked at, at any size: see tl_image_show. `is_hasty` saves time, by looking for no repeats but runs.
void *tl_png_show(const struct tl_image *image, uint32_t width, uint32_t height, bool is_hasty, size_t *size,
                  struct tl_error *err);
