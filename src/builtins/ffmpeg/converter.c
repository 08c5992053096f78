#include "ffmpeg/converter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <libavutil/cpu.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "ffmpeg/color.h"
#include "ffmpeg/image.h"
#include "ffmpeg/tone_map.h"

// Without accurate rounding and full chroma, swscale is a few levels off and gives pairs of pixels one colour.
#define SCALER_FLAGS (SWS_BICUBIC | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT | SWS_FULL_CHR_H_INP)
// swscale writes whole blocks of up to this many pixels, so it overruns a packed row of any other width.
#define BLOCK_PIXELS 16
#define MAX_THREADS 8
// A pixel aspect ratio beyond this is damage.
#define MAX_PIXEL_ASPECT 16.0
// One this near to square only makes up for a size that was rounded, as 854x480 is.
#define NEARLY_SQUARE 0.005

// All that the scaler depends on. Only ints, so that memcmp compares two.
struct params {
    int width, height, shown_width, shown_height;
    int format, range, matrix, primaries, transfer, chroma_location;
};

struct tl_converter {
    struct params params;
    int max_width, max_height; // 0 for no limit
    struct SwsContext *scaler; // NULL until prepared
    AVFrame *wrapper;          // wraps a frame's writable pixels for swscale
    AVFrame *scratch;          // with padded rows; filled on first need
    struct tl_tone_map tone_map;
    uint32_t limited_greys[AVPALETTE_COUNT];
};

static void keep_pixels(void *opaque, uint8_t *data)
{
    (void)opaque, (void)data;
}

struct tl_converter *tl_converter_new(void)
{
    struct tl_converter *converter = calloc(1, sizeof *converter);
    if (!converter)
        return NULL;
    converter->wrapper = av_frame_alloc();
    converter->scratch = av_frame_alloc();
    if (!converter->wrapper || !converter->scratch) {
        tl_converter_free(converter);
        return NULL;
    }
    for (int level = 0; level < AVPALETTE_COUNT; level++)
        converter->limited_greys[level] = 0xff000000U | 0x010101U * av_clip_uint8(((level - 16) * 255 + 109) / 219);
    return converter;
}

void tl_converter_free(struct tl_converter *converter)
{
    if (!converter)
        return;
    sws_freeContext(converter->scaler);
    av_frame_free(&converter->wrapper);
    av_frame_free(&converter->scratch);
    free(converter);
}

static int shown_width(const AVFrame *image)
{
    double aspect = image->sample_aspect_ratio.den ? av_q2d(image->sample_aspect_ratio) : 1;
    if (aspect < 1 / MAX_PIXEL_ASPECT || aspect > MAX_PIXEL_ASPECT || fabs(aspect - 1) < NEARLY_SQUARE)
        return image->width;
    return (int)av_clipd(round(image->width * aspect), 1, INT_MAX);
}

void tl_converter_limit(struct tl_converter *converter, int max_width, int max_height)
{
    converter->max_width = max_width;
    converter->max_height = max_height;
}

// Even, as encoders want it.
static int shrink(int side, double factor)
{
    return FFMAX((int)(side * factor + 1e-6) & ~1, 1);
}

static void shrink_to_fit(struct params *params, int max_width, int max_height)
{
    if (!max_width || (params->shown_width <= max_width && params->shown_height <= max_height))
        return;
    double factor = fmin((double)max_width / params->shown_width, (double)max_height / params->shown_height);
    params->shown_width = shrink(params->shown_width, factor);
    params->shown_height = shrink(params->shown_height, factor);
}

static enum AVPixelFormat scaled_format(const struct params *params)
{
    return tl_is_hdr(params->transfer) ? AV_PIX_FMT_RGBA64 : AV_PIX_FMT_RGBA;
}

// swscale counts in 256ths of a luma sample, from the first.
static void site_chroma(struct SwsContext *scaler, const struct params *params)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(params->format);
    int at = params->chroma_location;
    bool left = at == AVCHROMA_LOC_LEFT || at == AVCHROMA_LOC_TOPLEFT || at == AVCHROMA_LOC_BOTTOMLEFT;
    bool top = at == AVCHROMA_LOC_TOPLEFT || at == AVCHROMA_LOC_TOP;
    bool bottom = at == AVCHROMA_LOC_BOTTOMLEFT || at == AVCHROMA_LOC_BOTTOM;
    if (layout->log2_chroma_w == 1)
        av_opt_set_int(scaler, "src_h_chr_pos", left ? 0 : 128, 0);
    if (layout->log2_chroma_h == 1)
        av_opt_set_int(scaler, "src_v_chr_pos", top ? 0 : bottom ? 256 : 128, 0);
}

static struct SwsContext *make_scaler(const struct params *params)
{
    struct SwsContext *scaler = sws_isSupportedInput(params->format) ? sws_alloc_context() : NULL;
    if (!scaler)
        return NULL;

    bool full_range = params->range == AVCOL_RANGE_JPEG;
    bool large = (int64_t)params->width * params->height > INT64_C(640) * 480;
    av_opt_set_int(scaler, "srcw", params->width, 0);
    av_opt_set_int(scaler, "srch", params->height, 0);
    av_opt_set_int(scaler, "src_format", params->format, 0);
    av_opt_set_int(scaler, "src_range", full_range, 0);
    av_opt_set_int(scaler, "dstw", params->shown_width, 0);
    av_opt_set_int(scaler, "dsth", params->shown_height, 0);
    av_opt_set_int(scaler, "dst_format", scaled_format(params), 0);
    av_opt_set_int(scaler, "sws_flags", SCALER_FLAGS, 0);
    av_opt_set_int(scaler, "threads", large ? FFMIN(av_cpu_count(), MAX_THREADS) : 1, 0);
    site_chroma(scaler, params);
    if (sws_init_context(scaler, NULL, NULL) < 0) {
        sws_freeContext(scaler);
        return NULL;
    }

    // From RGB, the matrix only serves a round trip inside swscale, which has to use one both ways.
    const int *matrix = sws_getCoefficients(params->matrix == AVCOL_SPC_RGB ? SWS_CS_DEFAULT : params->matrix);
    sws_setColorspaceDetails(scaler, matrix, full_range, matrix, true, 0, 1 << 16, 1 << 16);
    return scaler;
}

int tl_converter_prepare(struct tl_converter *converter, AVFrame *image, struct tl_error *err)
{
    tl_color_guess(image);
    // swscale takes all 8-bit grey for full range.
    if (image->format == AV_PIX_FMT_GRAY8 && image->color_range == AVCOL_RANGE_MPEG) {
        image->format = AV_PIX_FMT_PAL8;
        image->data[1] = (uint8_t *)converter->limited_greys;
    }

    struct params params = {
        .width = image->width,
        .height = image->height,
        .shown_width = shown_width(image),
        .shown_height = image->height,
        .format = image->format,
        .range = image->color_range,
        .matrix = image->colorspace,
        .primaries = image->color_primaries,
        .transfer = image->color_trc,
        .chroma_location = image->chroma_location,
    };
    shrink_to_fit(&params, converter->max_width, converter->max_height);
    if (converter->scaler && memcmp(&params, &converter->params, sizeof params) == 0)
        return 0;
    if (tl_video_check_size(params.shown_width, params.shown_height, err) < 0)
        return -1;

    sws_freeContext(converter->scaler);
    av_frame_unref(converter->scratch);
    converter->params = params;
    converter->scaler = make_scaler(&params);
    if (!converter->scaler) {
        const char *name = av_get_pix_fmt_name(params.format);
        return tl_fail(err, "FFmpeg cannot make RGBA of %dx%d %s pictures. Convert the video to yuv420p", params.width,
                       params.height, name ? name : "unknown");
    }
    if (tl_is_hdr(params.transfer))
        tl_tone_map_init(&converter->tone_map, params.transfer, params.primaries);
    return 0;
}

static void set_shape(AVFrame *target, const struct params *params)
{
    target->format = scaled_format(params);
    target->width = params->shown_width;
    target->height = params->shown_height;
}

static int convert_in_place(struct tl_converter *converter, const AVFrame *image, uint8_t *pixels)
{
    AVFrame *target = converter->wrapper;
    set_shape(target, &converter->params);
    target->data[0] = pixels;
    target->linesize[0] = target->width * 4;
    target->buf[0] =
        av_buffer_create(pixels, (size_t)target->linesize[0] * (size_t)target->height, keep_pixels, NULL, 0);
    int status = target->buf[0] ? sws_scale_frame(converter->scaler, target, image) : AVERROR(ENOMEM);
    av_frame_unref(target);
    return status;
}

static int convert_by_scratch(struct tl_converter *converter, const AVFrame *image, struct tl_orientation orientation,
                              struct tl_frame *frame)
{
    AVFrame *scratch = converter->scratch;
    set_shape(scratch, &converter->params);
    int status = scratch->buf[0] ? 0 : av_frame_get_buffer(scratch, BLOCK_PIXELS * 8);
    if (status >= 0)
        status = sws_scale_frame(converter->scaler, scratch, image);
    if (status < 0)
        return status;

    if (tl_is_hdr(converter->params.transfer))
        tl_tone_map_apply(&converter->tone_map, scratch);
    const struct tl_frame_info *info = tl_frame_info(frame);
    tl_orientation_copy(orientation, scratch->data[0], scratch->linesize[0], tl_frame_canvas(frame), info->width,
                        info->height);
    return 0;
}

// Depth as PNG and PGM files store it.
static struct tl_frame *swap_bytes(struct tl_context *ctx, const AVFrame *image, int64_t timestamp_ns,
                                   struct tl_error *err)
{
    struct tl_layout layout = {TL_FORMAT_GRAY16, (uint32_t)image->width, (uint32_t)image->height};
    struct tl_frame *frame = tl_frame_new_as(ctx, &layout, timestamp_ns, err);
    uint8_t *pixels = frame ? tl_frame_canvas(frame) : NULL;
    for (ptrdiff_t y = 0, size = 2 * (ptrdiff_t)image->width; pixels && y < image->height; y++)
        swab(image->data[0] + y * image->linesize[0], pixels + y * size, size);
    return frame;
}

struct tl_frame *tl_converter_run(struct tl_converter *converter, struct tl_context *ctx, AVFrame *image,
                                  struct tl_orientation orientation, int64_t timestamp_ns, struct tl_error *err)
{
    if (tl_converter_prepare(converter, image, err) < 0)
        return NULL;
    const struct params *params = &converter->params;
    uint32_t width = (uint32_t)(orientation.transpose ? params->shown_height : params->shown_width);
    uint32_t height = (uint32_t)(orientation.transpose ? params->shown_width : params->shown_height);
    bool upright = !orientation.transpose && !orientation.mirror_x && !orientation.mirror_y;
    bool same_size = params->shown_width == params->width && params->shown_height == params->height;
    struct tl_image own;
    if (upright && same_size && !tl_is_hdr(params->transfer)) {
        // BT.2020 is rare, and keeps the sharper chroma that swscale gives it.
        if (tl_av_image(image, &own) && own.layout.matrix != TL_MATRIX_BT2020)
            return tl_frame_from_image(ctx, &own, timestamp_ns, err);
        if (image->format == AV_PIX_FMT_GRAY16BE && image->color_range == AVCOL_RANGE_JPEG)
            return swap_bytes(ctx, image, timestamp_ns, err);
    }

    struct tl_frame *frame = tl_frame_new(ctx, width, height, timestamp_ns, err);
    if (!frame)
        return NULL;
    int status = upright && width % BLOCK_PIXELS == 0 && !tl_is_hdr(params->transfer)
                     ? convert_in_place(converter, image, tl_frame_canvas(frame))
                     : convert_by_scratch(converter, image, orientation, frame);
    if (status < 0) {
        tl_fail(err, "cannot make RGBA of a picture: %s", av_err2str(status));
        tl_frame_release(frame);
        return NULL;
    }
    return frame;
}

struct tl_color tl_converter_color(const struct tl_converter *converter)
{
    const struct params *params = &converter->params;
    struct tl_color color = {av_color_primaries_name(params->primaries), av_color_transfer_name(params->transfer)};
    if (tl_is_hdr(params->transfer)) {
        color.transfer = TL_SRGB.transfer;
        if (converter->tone_map.wide_gamut)
            color.primaries = TL_SRGB.primaries;
    }
    return color;
}
