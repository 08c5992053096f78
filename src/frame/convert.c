#include "frame/convert.h"

#include <string.h>

#include "base/util.h"
#include "frame/sampler.h"
#include "frame/tensor.h"
#include "shm/layout.h"

static const struct tl_kernels *kernels_in_test;

void tl_convert_use_kernels(const struct tl_kernels *kernels)
{
    kernels_in_test = kernels;
}

const struct tl_kernels *tl_convert_kernels(void)
{
    if (kernels_in_test)
        return kernels_in_test;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return &tl_kernels_avx2;
    if (__builtin_cpu_supports("sse4.1"))
        return &tl_kernels_sse4;
#endif
    return &tl_kernels_baseline;
}

int tl_image_check(const struct tl_image *image, struct tl_error *err)
{
    const struct tl_layout *layout = &image->layout;
    if (!tl_layout_size(layout, err))
        return -1;
    if (layout->format == TL_FORMAT_BYTES)
        return tl_fail(err, "it holds an array, not an image");
    for (unsigned i = 0; i < 3; i++) {
        struct tl_plane plane = tl_layout_plane(layout, i);
        if (plane.rows && (!image->planes[i] || image->strides[i] < plane.row_size))
            return tl_fail(err, "plane %u of a %s image needs pixels, and a stride of %zu bytes or more", i,
                           tl_format_name(layout->format), plane.row_size);
    }
    return 0;
}

static void copy_plane(const struct tl_image *source, const struct tl_image *target, unsigned index)
{
    struct tl_plane plane = tl_layout_plane(&source->layout, index);
    if (plane.rows && source->strides[index] == plane.row_size && target->strides[index] == plane.row_size)
        plane = (struct tl_plane){plane.row_size * plane.rows, 1};
    for (size_t y = 0; y < plane.rows; y++)
        memcpy(tl_image_row(target, index, y), tl_image_row(source, index, y), plane.row_size);
}

static bool has_same_values(struct tl_layout a, struct tl_layout b)
{
    if (tl_format_is_yuv(a.format) && tl_format_is_yuv(b.format))
        b.format = a.format;
    return a.width == b.width && a.height == b.height && tl_layout_code(&a) == tl_layout_code(&b);
}

static void copy_values(const struct tl_image *source, const struct tl_image *target)
{
    bool is_alike = source->layout.format == target->layout.format;
    for (unsigned i = 0; i < (is_alike ? 3 : 1); i++)
        copy_plane(source, target, i);

    const struct tl_kernels *kernels = tl_convert_kernels();
    size_t count = (source->layout.width + 1) / 2;
    for (size_t y = 0; !is_alike && y < (source->layout.height + 1) / 2; y++)
        if (source->layout.format == TL_FORMAT_NV12)
            kernels->split((uint8_t *[]){tl_image_row(target, 1, y), tl_image_row(target, 2, y)},
                           tl_image_row(source, 1, y), 2, count);
        else
            kernels->merge(tl_image_row(target, 1, y),
                           (const uint8_t *[]){tl_image_row(source, 1, y), tl_image_row(source, 2, y)}, 2, count);
}

// `scratch` has room for 4 * (width + 2) values.
static void store_yuv(const struct tl_sampler *sampler, const struct tl_image *target, int16_t *scratch)
{
    const struct tl_kernels *kernels = sampler->kernels;
    const struct tl_layout *layout = &target->layout;
    struct tl_to_yuv by = tl_matrix_to_yuv(layout);
    size_t width = layout->width, count = (width + 1) / 2;
    int16_t *halves[] = {scratch, scratch + count, scratch + 2 * count}, *sums = scratch + 4 * count;
    uint8_t *pair = (uint8_t *)(scratch + 3 * count);
    bool is_paired = layout->format == TL_FORMAT_NV12;

    struct tl_channels upper = {0};
    for (size_t y = 0; y < layout->height; y++) {
        struct tl_channels lower = tl_sample_colour(sampler, y, false);
        kernels->rgb_to_luma(tl_image_row(target, 0, y), lower.rows, width, by);
        upper = y % 2 ? upper : lower;
        if (y % 2 == 0 && y + 1 < layout->height)
            continue;
        for (size_t i = 0; i < 3; i++)
            kernels->downsample(halves[i], upper.rows[i], lower.rows[i], width, layout->is_chroma_centered, sums);
        uint8_t *u = is_paired ? pair : tl_image_row(target, 1, y / 2),
                *v = is_paired ? pair + count : tl_image_row(target, 2, y / 2);
        kernels->rgb_to_chroma(u, (const int16_t **)halves, count, by.u);
        kernels->rgb_to_chroma(v, (const int16_t **)halves, count, by.v);
        if (is_paired)
            kernels->merge(tl_image_row(target, 1, y / 2), (const uint8_t *[]){u, v}, 2, count);
    }
}

int tl_image_convert(const struct tl_image *source, const struct tl_image *target, struct tl_error *err)
{
    if (tl_image_check(source, err) < 0 || tl_image_check(target, err) < 0)
        return -1;
    if (has_same_values(source->layout, target->layout)) {
        copy_values(source, target);
        return 0;
    }
    struct tl_tensor shape = {target->layout.format, target->layout.width, target->layout.height};
    if (!tl_format_is_yuv(shape.format))
        return tl_tensor_fill(source, &shape, target->planes[0], target->strides[0], err);

    struct tl_sampler sampler;
    struct tl_placement whole = tl_tensor_placement(&shape, source->layout.width, source->layout.height);
    TL_AUTO_FREE int16_t *scratch = calloc(4 * ((size_t)shape.width + 2), sizeof *scratch);
    bool has_memory = tl_sampler_init(&sampler, tl_convert_kernels(), source, whole) && scratch;
    if (has_memory)
        store_yuv(&sampler, target, scratch);
    tl_sampler_free(&sampler);
    return has_memory ? 0 : tl_fail(err, "out of memory for converting an image");
}
