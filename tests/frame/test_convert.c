// Each set of kernels that this processor can run, against the definitions in doubles, one pixel at a time.
#include <math.h>

#include "frame/convert.h"
#include "shm/layout.h"
#include "support/test.h"

#define FORMAT_COUNT (TL_FORMAT_I420 + 1)
#define GAP 0xA5

// Vector loops have a body and several tails.
static const uint32_t sizes[][2] = {{1, 1}, {2, 2}, {3, 5}, {16, 4}, {33, 7}, {64, 2}, {127, 9}, {150, 11}};

static uint64_t draws;

static uint32_t draw(uint32_t limit)
{
    return (uint32_t)(noise(++draws) % limit);
}

static struct tl_layout any_layout(enum tl_format format, uint32_t width, uint32_t height)
{
    return (struct tl_layout){format, width, height, draw(3), draw(2), draw(2)};
}

// Each plane is an allocation that ends with its last row, so that ASan sees a step past it. Rows have gaps between.
static struct tl_image make_image(struct tl_layout layout)
{
    struct tl_image image = {layout};
    for (unsigned i = 0; i < 3 && tl_layout_plane(&layout, i).rows; i++) {
        struct tl_plane plane = tl_layout_plane(&layout, i);
        image.strides[i] = plane.row_size + (size_t)4 * draw(3);
        size_t size = image.strides[i] * (plane.rows - 1) + plane.row_size;
        image.planes[i] = malloc(size);
        REQUIRE(image.planes[i]);
        memset(image.planes[i], GAP, size);
    }
    return image;
}

static struct tl_image make_noise(struct tl_layout layout)
{
    struct tl_image image = make_image(layout);
    for (unsigned i = 0; i < 3; i++)
        for (size_t y = 0; y < tl_layout_plane(&layout, i).rows; y++) {
            uint8_t *row = tl_image_row(&image, i, y);
            for (size_t x = 0; x < tl_layout_plane(&layout, i).row_size; x++)
                row[x] = (uint8_t)(draw(4) ? draw(256) : 255 * draw(2)); // the extremes overflow first
            for (size_t x = 0; layout.format == TL_FORMAT_FLOAT32 && x < layout.width; x++)
                ((float *)(void *)row)[x] = (float)draw(1000) / 999;
        }
    return image;
}

static void free_image(struct tl_image *image)
{
    for (unsigned i = 0; i < 3; i++) {
        struct tl_plane plane = tl_layout_plane(&image->layout, i);
        for (size_t y = 0; y + 1 < plane.rows; y++)
            for (size_t x = plane.row_size; x < image->strides[i]; x++)
                REQUIRE_EQUAL(tl_image_row(image, i, y)[x], GAP);
        free(image->planes[i]);
    }
}

// In levels from 0 to 255. The channels of YUV are Y, U and V, at their own sizes.
static double stored(const struct tl_image *image, unsigned channel, size_t x, size_t y)
{
    enum tl_format format = image->layout.format;
    if (format == TL_FORMAT_GRAY16)
        return ((const uint16_t *)(void *)tl_image_row(image, 0, y))[x] / 257.0;
    if (format == TL_FORMAT_FLOAT32)
        return ((const float *)(void *)tl_image_row(image, 0, y))[x] * 255.0;
    if (format == TL_FORMAT_NV12 && channel)
        return tl_image_row(image, 1, y)[2 * x + channel - 1];
    if (tl_format_is_yuv(format))
        return tl_image_row(image, channel, y)[x];
    return tl_image_row(image, 0,
                        y)[x * tl_format_channels(format) + (format == TL_FORMAT_BGR ? 2 - channel : channel)];
}

static double overlap(double middle, double width, size_t index)
{
    return fmax(0, fmin(middle + fmax(width, 1) / 2, (double)index + 1) -
                       fmax(middle - fmax(width, 1) / 2, (double)index));
}

// A box in the source, by its middle.
struct area {
    double x, y, width, height;
};

static double mean_under(const struct tl_image *image, unsigned channel, struct area area)
{
    size_t width = image->layout.width, height = image->layout.height;
    if (channel && tl_format_is_yuv(image->layout.format)) {
        area = (struct area){area.x / 2 + (image->layout.is_chroma_centered ? 0 : 0.25), area.y / 2, area.width / 2,
                             area.height / 2};
        width = (width + 1) / 2;
        height = (height + 1) / 2;
        area.x = fmin(area.x, (double)width - 0.5);
        area.y = fmin(area.y, (double)height - 0.5);
    }
    double sum = 0, total = 0;
    for (size_t y = 0; y < height; y++)
        for (size_t x = (size_t)fmax(area.x - area.width - 1, 0);
             overlap(area.y, area.height, y) > 0 && x < width && (double)x < area.x + area.width + 1; x++) {
            double weight = overlap(area.x, area.width, x) * overlap(area.y, area.height, y);
            sum += weight * stored(image, channel, x, y);
            total += weight;
        }
    return sum / total;
}

static double clamp(double level)
{
    return fmin(fmax(level, 0), 255);
}

static const double red_shares[] = {0.299, 0.2126, 0.2627}, blue_shares[] = {0.114, 0.0722, 0.0593};

struct pixel {
    double rgba[4], gray;
};

static struct pixel expected_under(const struct tl_image *image, struct area area)
{
    const struct tl_layout *layout = &image->layout;
    double first = mean_under(image, 0, area);
    if (!tl_format_is_yuv(layout->format) && tl_format_channels(layout->format) == 1)
        return (struct pixel){{first, first, first, 255}, first};
    double second = mean_under(image, 1, area), third = mean_under(image, 2, area);
    if (!tl_format_is_yuv(layout->format))
        return (struct pixel){
            {first, second, third, layout->format == TL_FORMAT_RGBA ? mean_under(image, 3, area) : 255},
            0.299 * first + 0.587 * second + 0.114 * third};

    double kr = red_shares[layout->matrix], kb = blue_shares[layout->matrix];
    double luma = layout->is_full_range ? first : (first - 16) * 255 / 219,
           gain = layout->is_full_range ? 1 : 255.0 / 224;
    double red = luma + 2 * (1 - kr) * (third - 128) * gain, blue = luma + 2 * (1 - kb) * (second - 128) * gain;
    double green = (luma - kr * red - kb * blue) / (1 - kr - kb);
    return (struct pixel){{clamp(red), clamp(green), clamp(blue), 255}, clamp(luma)};
}

static struct area area_of(struct tl_placement placement, size_t x, size_t y)
{
    struct tl_rect from = placement.source, to = placement.target;
    double width = (double)from.width / to.width, height = (double)from.height / to.height;
    return (struct area){from.x + ((double)x - to.x + 0.5) * width, from.y + ((double)y - to.y + 0.5) * height, width,
                         height};
}

static void check_level(double got, double expected, double tolerance, const struct tl_layout *source,
                        enum tl_format target)
{
    if (!(fabs(got - expected) <= tolerance))
        fail_msg("%s of %ux%u to %s: %f, not %f", tl_format_name(source->format), source->width, source->height,
                 tl_format_name(target), got, expected);
}

// One rounding, and one more where scaled values are rounded before they are mixed. Deep to deep has neither.
static double tolerance_for(enum tl_format source, enum tl_format target, bool is_scaled)
{
    if (tl_format_is_deep(source) && tl_format_is_deep(target))
        return 0.003;
    return is_scaled ? 1.2 : 0.62;
}

static void check_packed(const struct tl_image *source, const struct tl_image *target)
{
    const struct tl_layout *from = &source->layout, *to = &target->layout;
    struct tl_placement whole = {{0, 0, from->width, from->height}, {0, 0, to->width, to->height}};
    double tolerance = tolerance_for(from->format, to->format, from->width != to->width || from->height != to->height);
    unsigned channels = tl_format_channels(to->format);
    for (size_t y = 0; y < to->height; y++)
        for (size_t x = 0; x < to->width; x++) {
            struct pixel pixel = expected_under(source, area_of(whole, x, y));
            for (unsigned i = 0; i < channels; i++)
                check_level(stored(target, i, x, y), channels == 1 ? pixel.gray : pixel.rgba[i], tolerance, from,
                            to->format);
        }
}

// Of an RGB image, whose edges repeat.
static void check_yuv_at(const struct tl_image *rgb, const struct tl_image *target, unsigned channel, size_t x,
                         size_t y)
{
    const struct tl_layout *to = &target->layout;
    const double columns[] = {to->is_chroma_centered ? 0 : 0.25, 0.5, to->is_chroma_centered ? 0.5 : 0.25};
    double mean[3] = {0};
    for (unsigned c = 0; c < 3; c++) {
        for (size_t i = 0; channel && i < 6; i++)
            mean[c] += columns[i % 3] / 2 *
                       stored(rgb, c, TL_MIN(TL_MAX(2 * x + i % 3, 1) - 1, to->width - 1),
                              TL_MIN(2 * y + i / 3, to->height - 1));
        mean[c] = channel ? mean[c] : stored(rgb, c, x, y);
    }
    double kr = red_shares[to->matrix], kb = blue_shares[to->matrix];
    double luma = kr * mean[0] + (1 - kr - kb) * mean[1] + kb * mean[2], gain = to->is_full_range ? 1 : 224.0 / 255;
    const double expected[] = {to->is_full_range ? luma : 16 + luma * 219 / 255,
                               128 + gain * (mean[2] - luma) / (2 * (1 - kb)),
                               128 + gain * (mean[0] - luma) / (2 * (1 - kr))};
    check_level(stored(target, channel, x, y), clamp(expected[channel]), 0.55, &rgb->layout, to->format);
}

static void check_yuv(const struct tl_image *source, const struct tl_image *target)
{
    const struct tl_layout *from = &source->layout, *to = &target->layout;
    bool is_copy = tl_format_is_yuv(from->format) && from->width == to->width && from->height == to->height &&
                   tl_layout_code(from) >> 8 == tl_layout_code(to) >> 8;
    struct tl_image rgb = make_image((struct tl_layout){TL_FORMAT_RGB, to->width, to->height});
    assert_int_equal(tl_image_convert(source, &rgb, NULL), 0);
    for (unsigned channel = 0; channel < 3; channel++)
        for (size_t y = 0; y < (channel ? (to->height + 1) / 2 : to->height); y++)
            for (size_t x = 0; x < (channel ? (to->width + 1) / 2 : to->width); x++)
                if (is_copy)
                    check_level(stored(target, channel, x, y), stored(source, channel, x, y), 0, from, to->format);
                else
                    check_yuv_at(&rgb, target, channel, x, y);
    free_image(&rgb);
}

static void check_conversion(struct tl_layout from, struct tl_layout to)
{
    struct tl_image source = make_noise(from), target = make_image(to);
    assert_int_equal(tl_image_convert(&source, &target, NULL), 0);
    (tl_format_is_yuv(to.format) ? check_yuv : check_packed)(&source, &target);
    free_image(&source);
    free_image(&target);
}

TEST(every_format_converts_to_every_other)
{
    for (unsigned pair = 0; pair < FORMAT_COUNT * FORMAT_COUNT; pair++)
        for (size_t i = 0; i < TL_LENGTH(sizes); i++)
            check_conversion(any_layout(pair / FORMAT_COUNT, sizes[i][0], sizes[i][1]),
                             any_layout(pair % FORMAT_COUNT, sizes[i][0], sizes[i][1]));
}

TEST(every_matrix_range_and_siting_is_right_both_ways)
{
    for (unsigned i = 0; i < 2 * 3 * 2 * 2; i++) {
        struct tl_layout yuv = {TL_FORMAT_NV12 + i % 2, 131, 9, i / 2 % 3, i / 6 % 2, i / 12};
        struct tl_layout rgba = {TL_FORMAT_RGBA, 131, 9}, other = yuv;
        other.format = TL_FORMAT_I420 - i % 2;
        check_conversion(yuv, rgba);
        check_conversion(rgba, yuv);
        check_conversion(yuv, other);
        check_conversion(yuv, (struct tl_layout){TL_FORMAT_RGB, 40, 4});
    }
}

TEST(every_format_shrinks_and_grows)
{
    for (unsigned i = 0; i < 6 * FORMAT_COUNT * FORMAT_COUNT; i++)
        check_conversion(any_layout(i / FORMAT_COUNT % FORMAT_COUNT, 1 + draw(i % 3 ? 90 : 400), 1 + draw(12)),
                         any_layout(i % FORMAT_COUNT, 1 + draw(70), 1 + draw(9)));
}

static double tensor_value(const struct tl_tensor *tensor, const void *data, unsigned channel, size_t x, size_t y)
{
    size_t pixel = y * tensor->width + x;
    channel = tensor->format == TL_FORMAT_BGR ? 2 - channel : channel;
    size_t at = tensor->is_channels_first ? (size_t)channel * tensor->width * tensor->height + pixel
                                          : pixel * tl_format_channels(tensor->format) + channel;
    if (tensor->is_float || tensor->format == TL_FORMAT_FLOAT32)
        return ((const float *)data)[at] * 255.0;
    return tensor->format == TL_FORMAT_GRAY16 ? ((const uint16_t *)data)[at] / 257.0 : ((const uint8_t *)data)[at];
}

TEST(a_tensor_has_its_fit_order_and_type)
{
    for (unsigned round = 0; round < 600; round++) {
        struct tl_image source = make_noise(any_layout(round % FORMAT_COUNT, 1 + draw(80), 1 + draw(30)));
        struct tl_tensor tensor = {draw(TL_FORMAT_NV12), 1 + draw(50), 1 + draw(20), draw(3), draw(2), draw(2)};
        TL_AUTO_FREE void *data = malloc(tl_tensor_size(&tensor, NULL));
        assert_int_equal(tl_image_to_tensor(&source, &tensor, data, NULL), 0);

        struct tl_placement placement = tl_tensor_placement(&tensor, source.layout.width, source.layout.height);
        struct tl_rect to = placement.target;
        unsigned channels = tl_format_channels(tensor.format);
        for (size_t at = 0; at < (size_t)tensor.width * tensor.height; at++) {
            size_t x = at % tensor.width, y = at / tensor.width;
            bool is_bar = x < to.x || x >= to.x + to.width || y < to.y || y >= to.y + to.height;
            struct pixel pixel =
                is_bar ? (struct pixel){{0, 0, 0, 255}} : expected_under(&source, area_of(placement, x, y));
            double tolerance = is_bar ? 0 : tolerance_for(source.layout.format, tensor.format, true);
            for (unsigned i = 0; i < channels; i++)
                check_level(tensor_value(&tensor, data, i, x, y), channels == 1 ? pixel.gray : pixel.rgba[i], tolerance,
                            &source.layout, tensor.format);
        }
        free_image(&source);
    }
}

static void check_rect(struct tl_rect got, struct tl_rect expected)
{
    assert_memory_equal(&got, &expected, sizeof got);
}

TEST(a_letterbox_and_a_crop_are_centred)
{
    struct tl_placement boxed = tl_tensor_placement(&(struct tl_tensor){0, 640, 640, TL_FIT_LETTERBOX}, 1920, 1080);
    check_rect(boxed.source, (struct tl_rect){0, 0, 1920, 1080});
    check_rect(boxed.target, (struct tl_rect){0, 140, 640, 360});
    struct tl_placement cropped = tl_tensor_placement(&(struct tl_tensor){0, 224, 224, TL_FIT_CROP}, 1920, 1080);
    check_rect(cropped.source, (struct tl_rect){420, 0, 1080, 1080});
    check_rect(cropped.target, (struct tl_rect){0, 0, 224, 224});
    check_rect(tl_tensor_placement(&(struct tl_tensor){0, 10, 10, TL_FIT_LETTERBOX}, 1, 5000).target,
               (struct tl_rect){4, 0, 1, 10});
}

TEST(a_missing_reading_spoils_only_the_pixels_that_cover_it)
{
    float depth[2][8] = {{1, 3, NAN, 1, 5, 7, INFINITY, 1}, {1, 3, 1, 1, 5, 7, 1, 1}}, half[4];
    struct tl_image source = tl_image_at(&(struct tl_layout){TL_FORMAT_FLOAT32, 8, 2}, depth);
    assert_int_equal(tl_image_to_tensor(&source, &(struct tl_tensor){TL_FORMAT_FLOAT32, 4, 1}, half, NULL), 0);
    assert_true(half[0] == 2 && isnan(half[1]) && half[2] == 6 && isinf(half[3]));
}

TEST(depth_is_stretched_to_be_seen)
{
    uint16_t millimetres[] = {0, 500, 1000, 1500};
    float metres[] = {NAN, 0.5F, 1, 1.5F}, level[] = {0, 7, 7, -INFINITY};
    uint8_t shown[4];
    struct tl_image target = tl_image_at(&(struct tl_layout){TL_FORMAT_GRAY, 2, 2}, shown);
    const struct {
        enum tl_format format;
        void *values;
        uint8_t expected[4];
    } cases[] = {{TL_FORMAT_GRAY16, millimetres, {0, 32, 144, 255}},
                 {TL_FORMAT_FLOAT32, metres, {0, 32, 144, 255}},
                 {TL_FORMAT_FLOAT32, level, {0, 255, 255, 0}}};
    for (size_t i = 0; i < TL_LENGTH(cases); i++) {
        struct tl_image source = tl_image_at(&(struct tl_layout){cases[i].format, 2, 2}, cases[i].values);
        assert_int_equal(tl_image_show(&source, &target, NULL), 0);
        assert_memory_equal(shown, cases[i].expected, sizeof shown);
    }
}

TEST(what_is_no_image_is_refused_with_the_reason)
{
    uint8_t pixels[64];
    const struct {
        struct tl_image image;
        const char *reason;
    } cases[] = {
        // NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): as a careless caller might
        {{{99, 2, 2}, {pixels}, {8}}, "99 is no pixel format"},
        {{{TL_FORMAT_RGB, 0, 2}, {pixels}, {8}}, "not 0x2"},
        {{{TL_FORMAT_GRAY, 8193, 8192}, {pixels}, {8193}}, "not 8193x8192"},
        {{{TL_FORMAT_RGB, 3, 2}, {pixels}, {8}}, "a stride of 9 bytes"},
        {{{TL_FORMAT_NV12, 2, 2}, {pixels}, {8, 8}}, "plane 1"},
        {{{TL_FORMAT_I420, 2, 2, 3}, {pixels, pixels, pixels}, {8, 8, 8}}, "3 is no colour matrix"},
        {{{TL_FORMAT_BYTES, 4, 1}, {pixels}, {4}}, "an array, not an image"},
        // NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)
    };
    struct tl_image good = tl_image_at(&(struct tl_layout){TL_FORMAT_RGBA, 2, 2}, pixels);
    for (size_t i = 0; i < 2 * TL_LENGTH(cases); i++) {
        struct tl_error err;
        const struct tl_image *bad = &cases[i / 2].image;
        assert_int_equal(tl_image_convert(i % 2 ? bad : &good, i % 2 ? &good : bad, &err), -1);
        assert_contains(err.message, cases[i / 2].reason);
    }
}

static int run_with(const char *name, const struct tl_kernels *kernels)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_converts_to_every_other),
        cmocka_unit_test(every_matrix_range_and_siting_is_right_both_ways),
        cmocka_unit_test(every_format_shrinks_and_grows),
        cmocka_unit_test(a_tensor_has_its_fit_order_and_type),
        cmocka_unit_test(a_letterbox_and_a_crop_are_centred),
        cmocka_unit_test(a_missing_reading_spoils_only_the_pixels_that_cover_it),
        cmocka_unit_test(depth_is_stretched_to_be_seen),
        cmocka_unit_test(what_is_no_image_is_refused_with_the_reason),
    };
    tl_convert_use_kernels(kernels);
    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}

int main(void)
{
    int failures = run_with("baseline", &tl_kernels_baseline);
#ifdef __x86_64__
    failures += __builtin_cpu_supports("sse4.1") ? run_with("sse4", &tl_kernels_sse4) : 0;
    failures += __builtin_cpu_supports("avx2") ? run_with("avx2", &tl_kernels_avx2) : 0;
#endif
    return failures;
}
