// A loop is vectorized only if its steps are constants and its pointers cannot overlap. So each body is an inline
// function with `restrict` parameters, called once for each step that it may have.
#include "frame/kernels.h"

#include <string.h>

#include "base/util.h"

#define INLINE __attribute__((always_inline)) static inline
#define EACH(index, count) for (size_t index = 0; (index) < (count); (index)++) // NOLINT(bugprone-macro-parentheses)

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type
#define DEFINE_SPLIT(name, type)                                                                                       \
    INLINE void name##_by(type *restrict a, type *restrict b, type *restrict c, type *restrict d,                      \
                          const type *restrict pixels, size_t step, size_t count)                                      \
    {                                                                                                                  \
        EACH(x, count) {                                                                                               \
            a[x] = pixels[step * x];                                                                                   \
            b[x] = pixels[step * x + 1];                                                                               \
            if (step > 2)                                                                                              \
                c[x] = pixels[step * x + 2];                                                                           \
            if (step > 3)                                                                                              \
                d[x] = pixels[step * x + 3];                                                                           \
        }                                                                                                              \
    }                                                                                                                  \
    static void name(type *const rows[], const type *pixels, unsigned channels, size_t count)                          \
    {                                                                                                                  \
        if (channels == 2)                                                                                             \
            name##_by(rows[0], rows[1], NULL, NULL, pixels, 2, count);                                                 \
        else if (channels == 3)                                                                                        \
            name##_by(rows[0], rows[1], rows[2], NULL, pixels, 3, count);                                              \
        else                                                                                                           \
            name##_by(rows[0], rows[1], rows[2], rows[3], pixels, 4, count);                                           \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_SPLIT(split, uint8_t)
DEFINE_SPLIT(split_floats, float)

INLINE void merge_by(uint8_t *restrict pixels, const uint8_t *a, const uint8_t *b, const uint8_t *c, const uint8_t *d,
                     size_t step, size_t count)
{
    EACH(x, count) {
        pixels[step * x] = a[x];
        pixels[step * x + 1] = b[x];
        if (step > 2)
            pixels[step * x + 2] = c[x];
        if (step > 3)
            pixels[step * x + 3] = d[x];
    }
}

static void merge(uint8_t *pixels, const uint8_t *const rows[], unsigned channels, size_t count)
{
    if (channels == 2)
        merge_by(pixels, rows[0], rows[1], NULL, NULL, 2, count);
    else if (channels == 3)
        merge_by(pixels, rows[0], rows[1], rows[2], NULL, 3, count);
    else
        merge_by(pixels, rows[0], rows[1], rows[2], rows[3], 4, count);
}

INLINE void blend_by(int16_t *restrict blend, const uint8_t *near, const uint8_t *far, size_t step, size_t count)
{
    EACH(x, count)
        blend[x + 1] = (int16_t)(16 * (3 * near[step * x] + far[step * x] - 4 * 128));
    blend[0] = blend[1];
    blend[count + 1] = blend[count];
}

static void blend_chroma(int16_t *blend, const uint8_t *near, const uint8_t *far, size_t step, size_t count)
{
    if (step == 1)
        blend_by(blend, near, far, 1, count);
    else
        blend_by(blend, near, far, 2, count);
}

// The high half of a product, which is one instruction.
INLINE int16_t high(int16_t a, int16_t b)
{
    return (int16_t)(a * b >> 16);
}

INLINE uint16_t high_unsigned(uint16_t a, uint16_t b)
{
    return (uint16_t)((uint32_t)a * b >> 16);
}

// For a sum with `bits` bits below the point. Written so, it is two instructions.
INLINE uint16_t clamp(int sum, unsigned bits)
{
    int16_t most = (int16_t)((256 << bits) - 1), value = (int16_t)sum;
    value = TL_MIN(value, most);
    return (uint16_t)TL_MAX(value, 0);
}

// In 32nds of a level, with a half added for rounding. `luma` is in 256ths.
INLINE int16_t gray_of(int luma, struct tl_from_yuv by)
{
    return (int16_t)(high((int16_t)(luma ^ 0x8000), by.luma) + by.offset);
}

struct rgb {
    uint16_t red, green, blue; // in 32nds
};

INLINE struct rgb rgb_of(int luma, int u, int v, struct tl_from_yuv by)
{
    int16_t gray = gray_of(luma, by);
    return (struct rgb){clamp(gray + high((int16_t)v, by.red_v), 5),
                        clamp(gray + high((int16_t)u, by.green_u) + high((int16_t)v, by.green_v), 5),
                        clamp(gray + high((int16_t)u, by.blue_u), 5)};
}

INLINE void mix_pixels(uint8_t *restrict red, uint8_t *restrict green, uint8_t *restrict blue, const uint8_t *luma,
                       const int16_t *u, const int16_t *v, size_t count, struct tl_from_yuv by)
{
    EACH(x, count) {
        struct rgb pixel = rgb_of(luma[x] << 8, u[x], v[x], by);
        red[x] = (uint8_t)(pixel.red >> 5);
        green[x] = (uint8_t)(pixel.green >> 5);
        blue[x] = (uint8_t)(pixel.blue >> 5);
    }
}

static void yuv_to_rgb(uint8_t *const rgb[3], const uint8_t *luma, const int16_t *u, const int16_t *v, size_t count,
                       struct tl_from_yuv by)
{
    mix_pixels(rgb[0], rgb[1], rgb[2], luma, u, v, count, by);
}

INLINE void store_pair(uint8_t *to, uint16_t even, uint16_t odd)
{
    memcpy(to, &(uint16_t){(uint16_t)(even >> 5 | ((uint16_t)(odd << 3) & 0xff00))}, 2);
}

// Two pixels share a little-endian word, so nothing moves between lanes. The even one takes `before` quarters of its
// chroma from the sample before its own, and the odd one `after` from the sample after.
INLINE void mix_pairs(uint8_t *restrict red, uint8_t *restrict green, uint8_t *restrict blue, const uint8_t *luma,
                      const int16_t *u, const int16_t *v, size_t count, int before, int after, struct tl_from_yuv by)
{
    EACH(x, count) {
        uint16_t pair;
        memcpy(&pair, luma + 2 * x, 2);
        struct rgb even =
            rgb_of(pair << 8, (4 - before) * u[x + 1] + before * u[x], (4 - before) * v[x + 1] + before * v[x], by);
        struct rgb odd = rgb_of(pair & 0xff00, (4 - after) * u[x + 1] + after * u[x + 2],
                                (4 - after) * v[x + 1] + after * v[x + 2], by);
        store_pair(red + 2 * x, even.red, odd.red);
        store_pair(green + 2 * x, even.green, odd.green);
        store_pair(blue + 2 * x, even.blue, odd.blue);
    }
}

static void yuv420_to_rgb(uint8_t *const rgb[3], const uint8_t *luma, const int16_t *u, const int16_t *v, size_t width,
                          bool is_centered, struct tl_from_yuv by)
{
    size_t count = width / 2, last = 2 * count;
    if (is_centered)
        mix_pairs(rgb[0], rgb[1], rgb[2], luma, u, v, count, 1, 1, by);
    else
        mix_pairs(rgb[0], rgb[1], rgb[2], luma, u, v, count, 0, 2, by);
    if (last < width)
        mix_pairs(rgb[0] + last, rgb[1] + last, rgb[2] + last, (uint8_t[2]){luma[last]}, u + count, v + count, 1,
                  is_centered, 0, by);
}

static void luma_to_gray(uint8_t *restrict gray, const uint8_t *luma, size_t count, struct tl_from_yuv by)
{
    EACH(x, count)
        gray[x] = (uint8_t)(clamp(gray_of(luma[x] << 8, by), 5) >> 5);
}

static void rgb_to_luma(uint8_t *restrict luma, const uint8_t *const rgb[3], size_t count, struct tl_to_yuv by)
{
    const uint8_t *red = rgb[0], *green = rgb[1], *blue = rgb[2];
    uint16_t by_red = by.luma[0], by_green = by.luma[1], by_blue = by.luma[2], offset = by.black + 129;
    EACH(x, count) {
        uint16_t sum = high_unsigned((uint16_t)(red[x] << 8), by_red) + offset;
        sum += high_unsigned((uint16_t)(green[x] << 8), by_green);
        sum += high_unsigned((uint16_t)(blue[x] << 8), by_blue);
        luma[x] = (uint8_t)(sum >> 8);
    }
}

// Three columns weigh `left`, 4 and `right`.
INLINE void halve_row(int16_t *restrict half, const int16_t *sums, int left, int right, size_t count)
{
    EACH(x, count)
        half[x] = (int16_t)(left * sums[2 * x] + 4 * sums[2 * x + 1] + right * sums[2 * x + 2]);
}

static void downsample(int16_t *half, const uint8_t *upper, const uint8_t *lower, size_t width, bool is_centered,
                       int16_t *restrict scratch)
{
    EACH(x, width)
        scratch[x + 1] = (int16_t)(upper[x] + lower[x]);
    scratch[0] = scratch[1];
    scratch[width + 1] = scratch[width];
    if (is_centered)
        halve_row(half, scratch, 0, 4, (width + 1) / 2);
    else
        halve_row(half, scratch, 2, 2, (width + 1) / 2);
}

static void rgb_to_chroma(uint8_t *restrict chroma, const int16_t *const halves[3], size_t count, const int16_t by[3])
{
    const int16_t *red = halves[0], *green = halves[1], *blue = halves[2];
    int16_t by_red = by[0], by_green = by[1], by_blue = by[2];
    EACH(x, count) {
        // In 64ths of a level.
        int sum = high((int16_t)(8 * red[x]), by_red) + high((int16_t)(8 * green[x]), by_green) +
                  high((int16_t)(8 * blue[x]), by_blue);
        chroma[x] = (uint8_t)(clamp(sum + 128 * 64 + 33, 6) >> 6);
    }
}

INLINE float value_at(const void *row, size_t size, size_t x)
{
    if (size == 4)
        return ((const float *)row)[x];
    return size == 2 ? (float)((const uint16_t *)row)[x] : (float)((const uint8_t *)row)[x];
}

INLINE void weigh_rows_of(float *restrict sums, const void *const rows[2], const float weights[2], size_t size,
                          size_t count, bool adds)
{
    const void *upper = rows[0], *lower = rows[1];
    float by_upper = weights[0], by_lower = weights[1];
    if (adds)
        EACH(x, count)
            sums[x] += by_upper * value_at(upper, size, x) + by_lower * value_at(lower, size, x);
    else
        EACH(x, count)
            sums[x] = by_upper * value_at(upper, size, x) + by_lower * value_at(lower, size, x);
}

static void weigh_rows(float *sums, const void *const rows[2], const float weights[2], size_t size, size_t count,
                       bool adds)
{
    if (size == 1)
        weigh_rows_of(sums, rows, weights, 1, count, adds);
    else if (size == 2)
        weigh_rows_of(sums, rows, weights, 2, count, adds);
    else
        weigh_rows_of(sums, rows, weights, 4, count, adds);
}

// The compiler finds no vector form for a filter, whose inputs lie anywhere, so this one is spelt out.
typedef float lanes __attribute__((vector_size(TL_LANES * sizeof(float))));
typedef int32_t lane_bits __attribute__((vector_size(sizeof(lanes))));

INLINE lanes products(const float *inputs, const float *weights, size_t taps, bool may_be_nan)
{
    lanes sum = {0}, input, weight;
    for (size_t tap = 0; tap < taps; tap += TL_LANES) {
        memcpy(&input, inputs + tap, sizeof input);
        memcpy(&weight, weights + tap, sizeof weight);
        if (may_be_nan)
            input = (lanes)((lane_bits)input & (weight != 0));
        sum = tap ? sum + input * weight : input * weight;
    }
    return sum;
}

INLINE lanes add_pairs(lanes a, lanes b)
{
    return (lanes){a[0], a[2], b[0], b[2]} + (lanes){a[1], a[3], b[1], b[3]};
}

INLINE void filter_by(float *restrict outputs, const float *inputs, struct tl_filter by, size_t taps, size_t count,
                      bool may_be_nan)
{
    for (size_t x = 0; x < count; x += TL_LANES) {
        lanes sums[TL_LANES];
        EACH(i, TL_LANES)
            sums[i] = products(inputs + by.starts[x + i], by.weights + (x + i) * taps, taps, may_be_nan);
        lanes totals = add_pairs(add_pairs(sums[0], sums[1]), add_pairs(sums[2], sums[3]));
        memcpy(outputs + x, &totals, sizeof totals);
    }
}

static void filter(float *outputs, const float *inputs, struct tl_filter by, size_t count, bool may_be_nan)
{
    if (may_be_nan)
        filter_by(outputs, inputs, by, by.taps, count, true);
    else if (by.taps == TL_LANES)
        filter_by(outputs, inputs, by, TL_LANES, count, false);
    else
        filter_by(outputs, inputs, by, by.taps, count, false);
}

INLINE float within(float value, float most)
{
    value = value > 0 ? value : 0;
    return value < most ? value : most;
}

INLINE int32_t round_within(float value, float most)
{
    return (int32_t)(within(value, most) + 0.5F);
}

static void floats_to_bytes(uint8_t *restrict bytes, const float *floats, size_t count, float factor)
{
    EACH(x, count)
        bytes[x] = (uint8_t)round_within(floats[x] * factor, UINT8_MAX);
}

static void floats_to_words(uint16_t *restrict words, const float *floats, size_t count, float factor)
{
    EACH(x, count)
        words[x] = (uint16_t)round_within(floats[x] * factor, UINT16_MAX);
}

static void floats_to_chroma(int16_t *restrict chroma, const float *floats, size_t count)
{
    EACH(x, count)
        chroma[x] = (int16_t)((int32_t)(floats[x] * 256 + 0.5F) - 128 * 256);
}

static void divide_floats(float *restrict quotients, const float *floats, size_t count, float divisor, bool clamps)
{
    EACH(x, count) {
        float value = floats[x] / divisor;
        quotients[x] = clamps ? within(value, 1) : value;
    }
}

static void bytes_to_words(uint16_t *restrict words, const uint8_t *bytes, size_t count)
{
    EACH(x, count)
        words[x] = (uint16_t)(bytes[x] * 257);
}

static void bytes_to_floats(float *restrict floats, const uint8_t *bytes, size_t count)
{
    EACH(x, count)
        floats[x] = (float)bytes[x] / UINT8_MAX;
}

const struct tl_kernels TL_KERNELS = {
    .split = split,
    .merge = merge,
    .split_floats = split_floats,
    .yuv_to_rgb = yuv_to_rgb,
    .blend_chroma = blend_chroma,
    .yuv420_to_rgb = yuv420_to_rgb,
    .luma_to_gray = luma_to_gray,
    .rgb_to_luma = rgb_to_luma,
    .downsample = downsample,
    .rgb_to_chroma = rgb_to_chroma,
    .weigh_rows = weigh_rows,
    .filter = filter,
    .floats_to_bytes = floats_to_bytes,
    .floats_to_words = floats_to_words,
    .floats_to_chroma = floats_to_chroma,
    .divide_floats = divide_floats,
    .bytes_to_words = bytes_to_words,
    .bytes_to_floats = bytes_to_floats,
};
