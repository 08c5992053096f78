#include "client/inspect/png.h"

#include <spng.h>

#include "base/util.h"

#define RUN_LENGTH_STRATEGY 3 // zlib's Z_RLE

static int encode(spng_ctx *encoder, const struct tl_image *image, bool is_hasty)
{
    bool is_gray16 = image->layout.format == TL_FORMAT_GRAY16;
    struct spng_ihdr header = {.width = image->layout.width,
                               .height = image->layout.height,
                               .bit_depth = is_gray16 ? 16 : 8,
                               .color_type = is_gray16 ? SPNG_COLOR_TYPE_GRAYSCALE : SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
    // Ten times as fast as the defaults on a camera's noise, for a file that is little larger.
    int fault = spng_set_option(encoder, SPNG_IMG_COMPRESSION_LEVEL, 1);
    if (is_hasty && !fault)
        fault = spng_set_option(encoder, SPNG_IMG_COMPRESSION_STRATEGY, RUN_LENGTH_STRATEGY);
    fault = fault ? fault : spng_set_option(encoder, SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_UP);
    fault = fault ? fault : spng_set_option(encoder, SPNG_ENCODE_TO_BUFFER, 1);
    fault = fault ? fault : spng_set_ihdr(encoder, &header);
    size_t size = tl_layout_size(&image->layout, NULL);
    return fault ? fault : spng_encode_image(encoder, image->planes[0], size, SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
}

static void *make_png(const struct tl_image *image, bool is_hasty, size_t *size, struct tl_error *err)
{
    spng_ctx *encoder = spng_ctx_new(SPNG_CTX_ENCODER);
    int fault = encoder ? encode(encoder, image, is_hasty) : SPNG_EMEM;
    void *png = fault ? NULL : spng_get_png_buffer(encoder, size, &fault);
    spng_ctx_free(encoder);
    if (!png)
        tl_fail(err, "cannot encode a frame of %ux%u as PNG: %s", image->layout.width, image->layout.height,
                spng_strerror(fault));
    return png;
}

static void *convert_and_encode(const struct tl_image *image, struct tl_layout layout,
                                __typeof__(tl_image_convert) *convert, bool is_hasty, size_t *size,
                                struct tl_error *err)
{
    size_t bytes = tl_layout_size(&layout, err);
    TL_AUTO_FREE void *pixels = bytes ? malloc(bytes) : NULL;
    if (bytes && !pixels)
        tl_fail(err, "out of memory for a frame");
    struct tl_image converted = tl_image_at(&layout, pixels);
    return pixels && convert(image, &converted, err) == 0 ? make_png(&converted, is_hasty, size, err) : NULL;
}

void *tl_png_encode(const struct tl_image *image, size_t *size, struct tl_error *err)
{
    enum tl_format format = image->layout.format == TL_FORMAT_GRAY16 ? TL_FORMAT_GRAY16 : TL_FORMAT_RGBA;
    struct tl_layout layout = {format, image->layout.width, image->layout.height};
    return convert_and_encode(image, layout, tl_image_convert, false, size, err);
}

void *tl_png_show(const struct tl_image *image, uint32_t width, uint32_t height, bool is_hasty, size_t *size,
                  struct tl_error *err)
{
    struct tl_layout layout = {TL_FORMAT_RGBA, width, height};
    return convert_and_encode(image, layout, tl_image_show, is_hasty, size, err);
}
