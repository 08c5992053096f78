// Pixel formats, and conversion and scaling between them. These need no runtime, work on any thread, and own nothing.
#ifndef TATOLAB_IMAGE_H
#define TATOLAB_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api.h"
#include "error.h"

// No image has more pixels than this, so each fits 256 MiB as RGBA.
#define TL_IMAGE_MAX_PIXELS ((size_t)8192 * 8192)

enum tl_format {
    TL_FORMAT_RGBA,
    TL_FORMAT_RGB,
    TL_FORMAT_BGR,
    TL_FORMAT_GRAY,
    TL_FORMAT_GRAY16,  // little-endian; white is 65535
    TL_FORMAT_FLOAT32, // one channel; white is 1
    TL_FORMAT_NV12,    // a plane of Y, then one of U and V in turn, at half the width and height, rounded up
    TL_FORMAT_I420,    // planes of Y, U and V, of those sizes
    TL_FORMAT_BYTES,   // no image, but an array's memory: `width` bytes, up to 256 MiB, and a height of 1
};

enum tl_matrix {
    TL_MATRIX_BT601,
    TL_MATRIX_BT709,
    TL_MATRIX_BT2020,
};

struct tl_layout {
    enum tl_format format;
    uint32_t width, height;

    // Only for NV12 and I420.
    enum tl_matrix matrix;
    bool is_full_range;      // else Y runs from 16 to 235
    bool is_chroma_centered; // as in JPEG; else it lies on the even columns, as in video
};

// Borrows the pixels, which are aligned for their type. A stride is the bytes from one row to the next.
struct tl_image {
    struct tl_layout layout;
    uint8_t *planes[3];
    size_t strides[3];
};

// Such as "rgba" or "nv12". NULL for what is no format.
TL_API const char *tl_format_name(enum tl_format format);

// With the matrix that players assume for that size, in limited range.
TL_API struct tl_layout tl_layout_of(enum tl_format format, uint32_t width, uint32_t height);
// The bytes that it takes with no gap between rows or planes. 0 for an unknown format or an impossible size.
TL_API size_t tl_layout_size(const struct tl_layout *layout, struct tl_error *err);
// The image that lies at `data` in that way.
TL_API struct tl_image tl_image_at(const struct tl_layout *layout, void *data);

// Fills `target`, in its own format and size. Shrinking averages, and enlarging is bilinear. Alpha is dropped where the
// target has none, and is 255 where the source has none. Gray is the luma.
TL_API int tl_image_convert(const struct tl_image *source, const struct tl_image *target, struct tl_error *err);
// The same, for a person to look at: gray16 and float32 are stretched, from dark grey for the lowest value to white for
// the highest. Zero and what is not finite, which mean "no reading" in depth, are black.
TL_API int tl_image_show(const struct tl_image *source, const struct tl_image *target, struct tl_error *err);

enum tl_fit {
    TL_FIT_STRETCH,
    TL_FIT_LETTERBOX, // all of the image, centred on black
    TL_FIT_CROP,      // the middle of the image
};

// A model's input: values with no gaps, in any format but NV12 and I420.
struct tl_tensor {
    enum tl_format format;
    uint32_t width, height;
    enum tl_fit fit;
    bool is_channels_first; // CHW, else HWC
    bool is_float;          // floats from 0 to 1, else the format's own type
};

// In bytes. 0 for an impossible tensor.
TL_API size_t tl_tensor_size(const struct tl_tensor *tensor, struct tl_error *err);
// Writes that many bytes to `data`.
TL_API int tl_image_to_tensor(const struct tl_image *source, const struct tl_tensor *tensor, void *data,
                              struct tl_error *err);

struct tl_rect {
    uint32_t x, y, width, height;
};

// The part of an image that a tensor shows, and where. With it, a box that a model found maps back onto the image.
struct tl_placement {
    struct tl_rect source, target;
};

// For a tensor that has a size, made of an image of `width` by `height`.
TL_API struct tl_placement tl_tensor_placement(const struct tl_tensor *tensor, uint32_t width, uint32_t height);

#endif
