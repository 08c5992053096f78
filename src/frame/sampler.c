#include "frame/sampler.h"

#include <string.h>

#include "base/util.h"
#include "shm/layout.h"
#include "shm/memory.h"

static bool init_scaler(struct tl_sampler *sampler, unsigned index, struct tl_rect target)
{
    const struct tl_layout *layout = &sampler->image->layout;
    struct tl_plane plane = tl_layout_plane(layout, index);
    if (!plane.rows)
        return true;
    struct tl_rect part = sampler->part;
    unsigned channels = index ? 1 + (layout->format == TL_FORMAT_NV12) : tl_format_channels(layout->format);
    size_t value_size = tl_format_is_deep(layout->format) ? plane.row_size / layout->width : 1;
    // Chroma that lies on the even columns is a quarter of a sample to the left of the middle of its pair.
    double ratio = index ? 0.5 : 1, shift = index && !layout->is_chroma_centered ? 0.25 : 0;
    sampler->scalers[index] = (struct tl_scaler){
        .kernels = sampler->kernels,
        .plane = sampler->image->planes[index],
        .stride = sampler->image->strides[index],
        .value_size = value_size,
        .channels = channels,
        .across = {part.x * ratio + shift, part.width * ratio, plane.row_size / channels / value_size, target.width},
        .down = {part.y * ratio, part.height * ratio, plane.rows, target.height},
    };
    return tl_scaler_init(&sampler->scalers[index]);
}

bool tl_sampler_init(struct tl_sampler *sampler, const struct tl_kernels *kernels, const struct tl_image *image,
                     struct tl_placement placement)
{
    const struct tl_layout *layout = &image->layout;
    struct tl_rect part = placement.source, target = placement.target;
    bool is_whole = part.width == layout->width && part.height == layout->height;
    *sampler = (struct tl_sampler){
        .kernels = kernels,
        .image = image,
        .part = part,
        .width = target.width,
        // At the same size a scaler changes nothing, and is the way to a crop and to floats.
        .is_scaled = !is_whole || part.width != target.width || part.height != target.height ||
                     tl_format_is_deep(layout->format),
        .from_yuv = tl_matrix_from_yuv(layout),
        .to_gray = tl_matrix_to_yuv(&(struct tl_layout){.matrix = TL_MATRIX_BT601, .is_full_range = true}),
    };
    for (unsigned i = 0; sampler->is_scaled && i < 3; i++)
        if (!init_scaler(sampler, i, target))
            return false;

    size_t row = (sampler->width / TL_CACHE_LINE + 2) * TL_CACHE_LINE;
    uint8_t *at = sampler->memory = aligned_alloc(TL_CACHE_LINE, 15 * row);
    if (!at)
        return false;
    sampler->luma = at;
    sampler->gray = at + 14 * row;
    sampler->opaque = memset(at + row, UINT8_MAX, row);
    for (size_t i = 0; i < 8; i++)
        sampler->channels[i / 4][i % 4] = at + (2 + i) * row;
    sampler->chroma[0] = (int16_t *)(void *)(at + 10 * row);
    sampler->chroma[1] = (int16_t *)(void *)(at + 12 * row);
    return true;
}

void tl_sampler_free(struct tl_sampler *sampler)
{
    for (size_t i = 0; i < TL_LENGTH(sampler->scalers); i++)
        tl_scaler_free(&sampler->scalers[i]);
    free(sampler->memory);
}

const float *tl_sample_deep(const struct tl_sampler *sampler, size_t y)
{
    tl_scaler_run(sampler->scalers, y, 1);
    return sampler->scalers->outputs[0];
}

// Of a first plane that has one channel. It is the image's own memory, or else `room`.
static const uint8_t *sample_plane(const struct tl_sampler *sampler, size_t y, uint8_t *room)
{
    enum tl_format format = sampler->image->layout.format;
    if (!sampler->is_scaled)
        return tl_image_row(sampler->image, 0, y);
    float factor = tl_format_is_deep(format) ? UINT8_MAX / tl_white_of(format) : 1;
    sampler->kernels->floats_to_bytes(room, tl_sample_deep(sampler, y), sampler->width, factor);
    return room;
}

// Fills `chroma[index]`, U and then V: for each pixel when it is scaled, and else for each pair.
static void sample_chroma(const struct tl_sampler *sampler, size_t y, unsigned index)
{
    const struct tl_image *image = sampler->image;
    bool is_paired = image->layout.format == TL_FORMAT_NV12;
    unsigned plane = is_paired ? 1 : 1 + index, channel = is_paired ? index : 0;
    if (sampler->is_scaled) {
        const struct tl_scaler *scaler = &sampler->scalers[plane];
        if (channel == 0)
            tl_scaler_run(scaler, y, scaler->channels);
        sampler->kernels->floats_to_chroma(sampler->chroma[index], scaler->outputs[channel], sampler->width);
        return;
    }
    size_t near = y / 2, far = y % 2 ? TL_MIN(near + 1, (image->layout.height - 1) / 2) : near - (near > 0);
    sampler->kernels->blend_chroma(sampler->chroma[index], tl_image_row(image, plane, near) + channel,
                                   tl_image_row(image, plane, far) + channel, 1 + is_paired, (sampler->width + 1) / 2);
}

static void sample_yuv(const struct tl_sampler *sampler, size_t y, uint8_t *const rows[3])
{
    sample_chroma(sampler, y, 0);
    sample_chroma(sampler, y, 1);
    const uint8_t *luma = sample_plane(sampler, y, sampler->luma);
    const int16_t *u = sampler->chroma[0], *v = sampler->chroma[1];
    if (sampler->is_scaled)
        sampler->kernels->yuv_to_rgb(rows, luma, u, v, sampler->width, sampler->from_yuv);
    else
        sampler->kernels->yuv420_to_rgb(rows, luma, u, v, sampler->width, sampler->image->layout.is_chroma_centered,
                                        sampler->from_yuv);
}

static void sample_packed(const struct tl_sampler *sampler, size_t y, uint8_t *const rows[4], unsigned wanted)
{
    if (!sampler->is_scaled) {
        sampler->kernels->split(rows, tl_image_row(sampler->image, 0, y),
                                tl_format_channels(sampler->image->layout.format), sampler->width);
        return;
    }
    tl_scaler_run(sampler->scalers, y, wanted);
    for (unsigned i = 0; i < wanted; i++)
        sampler->kernels->floats_to_bytes(rows[i], sampler->scalers->outputs[i], sampler->width, 1);
}

struct tl_channels tl_sample_colour(const struct tl_sampler *sampler, size_t y, bool wants_alpha)
{
    enum tl_format format = sampler->image->layout.format;
    uint8_t *const *rows = sampler->channels[y % 2];
    bool has_alpha = wants_alpha && format == TL_FORMAT_RGBA;
    if (tl_format_is_yuv(format)) {
        sample_yuv(sampler, y, rows);
    } else if (tl_format_channels(format) > 1) {
        sample_packed(sampler, y, rows, 3 + has_alpha);
    } else {
        const uint8_t *gray = sample_plane(sampler, y, rows[0]);
        return (struct tl_channels){{gray, gray, gray, sampler->opaque}};
    }
    size_t red = format == TL_FORMAT_BGR ? 2 : 0;
    return (struct tl_channels){{rows[red], rows[1], rows[2 - red], has_alpha ? rows[3] : sampler->opaque}};
}

const uint8_t *tl_sample_gray(const struct tl_sampler *sampler, size_t y)
{
    enum tl_format format = sampler->image->layout.format;
    uint8_t *gray = sampler->gray;
    if (tl_format_is_yuv(format))
        sampler->kernels->luma_to_gray(gray, sample_plane(sampler, y, sampler->luma), sampler->width,
                                       sampler->from_yuv);
    else if (tl_format_channels(format) > 1)
        sampler->kernels->rgb_to_luma(gray, tl_sample_colour(sampler, y, false).rows, sampler->width, sampler->to_gray);
    else
        return sample_plane(sampler, y, gray);
    return gray;
}
