// What a slot's bytes are. tatolab/image.h has the layout itself, and the functions on it that nodes see.
#pragma once

#include <tatolab/image.h>

static inline bool tl_format_is_yuv(enum tl_format format)
{
    return format == TL_FORMAT_NV12 || format == TL_FORMAT_I420;
}

// More than 8 bits, in one channel: as a rule, depth.
static inline bool tl_format_is_deep(enum tl_format format)
{
    return format == TL_FORMAT_GRAY16 || format == TL_FORMAT_FLOAT32;
}

// In the first plane.
static inline unsigned tl_format_channels(enum tl_format format)
{
    return format == TL_FORMAT_RGBA ? 4 : format == TL_FORMAT_RGB || format == TL_FORMAT_BGR ? 3 : 1;
}

static inline uint8_t *tl_image_row(const struct tl_image *image, unsigned plane, size_t y)
{
    return image->planes[plane] + y * image->strides[plane];
}

// An image of that layout once it is converted to `format`. From YUV to YUV, its values stay as they are.
static inline struct tl_layout tl_layout_as(const struct tl_layout *layout, enum tl_format format)
{
    struct tl_layout result = *layout;
    result.format = format;
    return tl_format_is_yuv(layout->format) ? result : tl_layout_of(format, layout->width, layout->height);
}

// Of a layout that has a size. Both are 0 for a plane that its format lacks.
struct tl_plane {
    size_t row_size, rows;
};
struct tl_plane tl_layout_plane(const struct tl_layout *layout, unsigned plane);

// All but the width and height, as a slot or a packet holds it: a byte each for the format, the matrix, the range and
// the chroma's place, from the lowest up.
uint32_t tl_layout_code(const struct tl_layout *layout);
// Takes any numbers. The result has a size only if they make sense.
struct tl_layout tl_layout_from_code(uint32_t code, uint32_t width, uint32_t height);
