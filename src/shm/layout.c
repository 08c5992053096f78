#include "shm/layout.h"

#include <tatolab/frame.h>

#include "base/util.h"

static const struct {
    const char *name;
    uint8_t pixel_size; // in the first plane
    uint8_t chroma_sizes[2];
} formats[] = {
    [TL_FORMAT_RGBA] = {"rgba", 4},      [TL_FORMAT_RGB] = {"rgb", 3},           [TL_FORMAT_BGR] = {"bgr", 3},
    [TL_FORMAT_GRAY] = {"gray", 1},      [TL_FORMAT_GRAY16] = {"gray16", 2},     [TL_FORMAT_FLOAT32] = {"float32", 4},
    [TL_FORMAT_NV12] = {"nv12", 1, {2}}, [TL_FORMAT_I420] = {"i420", 1, {1, 1}}, [TL_FORMAT_BYTES] = {"bytes", 1},
};

const char *tl_format_name(enum tl_format format)
{
    return (size_t)format < TL_LENGTH(formats) ? formats[format].name : NULL;
}

struct tl_layout tl_layout_of(enum tl_format format, uint32_t width, uint32_t height)
{
    bool is_hd = tl_format_is_yuv(format) && (width >= 1280 || height > 576);
    return (struct tl_layout){format, width, height, is_hd ? TL_MATRIX_BT709 : TL_MATRIX_BT601};
}

struct tl_plane tl_layout_plane(const struct tl_layout *layout, unsigned plane)
{
    if (plane == 0)
        return (struct tl_plane){(size_t)layout->width * formats[layout->format].pixel_size, layout->height};
    size_t size = formats[layout->format].chroma_sizes[plane - 1];
    return (struct tl_plane){(layout->width + 1) / 2 * size, size ? (layout->height + 1) / 2 : 0};
}

static int check(const struct tl_layout *layout, struct tl_error *err)
{
    uint64_t pixels = (uint64_t)layout->width * layout->height;
    if (!tl_format_name(layout->format))
        return tl_fail(err, "%u is no pixel format", (unsigned)layout->format);
    if ((unsigned)layout->matrix > TL_MATRIX_BT2020)
        return tl_fail(err, "%u is no colour matrix", (unsigned)layout->matrix);
    if (layout->format == TL_FORMAT_BYTES && (layout->height != 1 || !pixels || pixels > TL_FRAME_MAX_BYTES))
        return tl_fail(err, "an array's memory takes from 1 byte up to 256 MiB in one row, not %ux%u", layout->width,
                       layout->height);
    if (layout->format != TL_FORMAT_BYTES && (!pixels || pixels > TL_IMAGE_MAX_PIXELS))
        return tl_fail(err, "a frame takes from 1x1 up to 256 MiB as RGBA, such as 8192x8192, not %ux%u", layout->width,
                       layout->height);
    return 0;
}

size_t tl_layout_size(const struct tl_layout *layout, struct tl_error *err)
{
    if (check(layout, err) < 0)
        return 0;
    size_t size = 0;
    for (unsigned i = 0; i < 3; i++)
        size += tl_layout_plane(layout, i).row_size * tl_layout_plane(layout, i).rows;
    return size;
}

struct tl_image tl_image_at(const struct tl_layout *layout, void *data)
{
    struct tl_image image = {*layout};
    uint8_t *at = data;
    for (unsigned i = 0; i < 3 && at && check(layout, NULL) == 0; i++) {
        struct tl_plane plane = tl_layout_plane(layout, i);
        image.planes[i] = plane.rows ? at : NULL;
        image.strides[i] = plane.row_size;
        at += plane.row_size * plane.rows;
    }
    return image;
}

uint32_t tl_layout_code(const struct tl_layout *layout)
{
    if (!tl_format_is_yuv(layout->format))
        return layout->format;
    return layout->format | layout->matrix << 8 | (uint32_t)layout->is_full_range << 16 |
           (uint32_t)layout->is_chroma_centered << 24;
}

struct tl_layout tl_layout_from_code(uint32_t code, uint32_t width, uint32_t height)
{
    struct tl_layout layout = {code & 0xff, width, height, code >> 8 & 0xff, code >> 16 & 1, code >> 24 & 1};
    bool has_stray_bits = tl_layout_code(&layout) != code;
    return has_stray_bits ? (struct tl_layout){0} : layout;
}
