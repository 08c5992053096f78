#include "client/inspect/png.h"

#include <stdbool.h>

#include <spng.h>

#define RUN_LENGTH_STRATEGY 3 // zlib's Z_RLE

static int encode(spng_ctx *encoder, const uint8_t *pixels, uint32_t width, uint32_t height, bool is_hasty)
{
    struct spng_ihdr header = {
        .width = width, .height = height, .bit_depth = 8, .color_type = SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
    // Ten times as fast as the defaults on a camera's noise, for a file that is little larger.
    int fault = spng_set_option(encoder, SPNG_IMG_COMPRESSION_LEVEL, 1);
    if (is_hasty && !fault)
        fault = spng_set_option(encoder, SPNG_IMG_COMPRESSION_STRATEGY, RUN_LENGTH_STRATEGY);
    fault = fault ? fault : spng_set_option(encoder, SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_UP);
    fault = fault ? fault : spng_set_option(encoder, SPNG_ENCODE_TO_BUFFER, 1);
    fault = fault ? fault : spng_set_ihdr(encoder, &header);
    size_t size = (size_t)width * height * 4;
    return fault ? fault : spng_encode_image(encoder, pixels, size, SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
}

static void *make_png(const uint8_t *pixels, uint32_t width, uint32_t height, bool is_hasty, size_t *size,
                      struct tl_error *err)
{
    spng_ctx *encoder = spng_ctx_new(SPNG_CTX_ENCODER);
    int fault = encoder ? encode(encoder, pixels, width, height, is_hasty) : SPNG_EMEM;
    void *png = fault ? NULL : spng_get_png_buffer(encoder, size, &fault);
    spng_ctx_free(encoder);
    if (!png)
        tl_fail(err, "cannot encode a frame of %ux%u as PNG: %s", width, height, spng_strerror(fault));
    return png;
}

void *tl_png_encode(const uint8_t *pixels, uint32_t width, uint32_t height, size_t *size, struct tl_error *err)
{
    return make_png(pixels, width, height, false, size, err);
}

void *tl_png_encode_fast(const uint8_t *pixels, uint32_t width, uint32_t height, size_t *size, struct tl_error *err)
{
    return make_png(pixels, width, height, true, size, err);
}
