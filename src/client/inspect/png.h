// Frames as PNG files.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <tatolab/error.h>

// Encodes packed RGBA8 exactly. Returns `*size` bytes for the caller to free, or NULL. Any thread.
void *tl_png_encode(const uint8_t *pixels, uint32_t width, uint32_t height, size_t *size, struct tl_error *err);
// The same pixels in less time, as it looks for no repeats but runs.
void *tl_png_encode_fast(const uint8_t *pixels, uint32_t width, uint32_t height, size_t *size, struct tl_error *err);
