#include "ffmpeg/yuv420.h"

#include <math.h>

#include <libavutil/csp.h>

#ifdef __x86_64__
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif

// Weights count in these parts of one.
#define SHIFT 16
#define ONE (1 << SHIFT)

// A pixel is read as one little-endian word. Red and blue are then far enough apart to be summed together.
#define RED_AND_BLUE 0x00ff00ffU

struct weights {
    int red, green, blue;
};

static struct weights scaled(double red, double green, double blue, double scale)
{
    return (struct weights){(int)lrint(red * scale * ONE), (int)lrint(green * scale * ONE),
                            (int)lrint(blue * scale * ONE)};
}

static inline int weigh(struct weights by, uint32_t red_and_blue, uint32_t green)
{
    return by.red * (int)(red_and_blue & 0xffff) + by.green * (int)green + by.blue * (int)(red_and_blue >> 16);
}

static inline uint32_t green_of(uint32_t pixel)
{
    return pixel >> 8 & 0xff;
}

VECTORIZED static void luma_row(uint8_t *restrict luma, const uint32_t *restrict row, int width, struct weights by)
{
    for (int x = 0; x < width; x++)
        luma[x] = (uint8_t)((weigh(by, row[x] & RED_AND_BLUE, green_of(row[x])) + 16 * ONE + ONE / 2) >> SHIFT);
}

// Two rows of pixels, and the row of chroma that they make.
struct row_pair {
    const uint32_t *top, *bottom;
    struct weights to_u, to_v;
};

// Weighs three columns 1:2:1, in both rows.
static inline void chroma_sample(struct row_pair rows, int left, int middle, int right, uint8_t *u, uint8_t *v)
{
    const uint32_t *top = rows.top, *bottom = rows.bottom;
    uint32_t red_and_blue = (top[left] & RED_AND_BLUE) + (bottom[left] & RED_AND_BLUE) +
                            2 * ((top[middle] & RED_AND_BLUE) + (bottom[middle] & RED_AND_BLUE)) +
                            (top[right] & RED_AND_BLUE) + (bottom[right] & RED_AND_BLUE);
    uint32_t green = green_of(top[left]) + green_of(bottom[left]) +
                     2 * (green_of(top[middle]) + green_of(bottom[middle])) + green_of(top[right]) +
                     green_of(bottom[right]);
    *u = (uint8_t)((weigh(rows.to_u, red_and_blue, green) + 8 * (128 * ONE + ONE / 2)) >> (SHIFT + 3));
    *v = (uint8_t)((weigh(rows.to_v, red_and_blue, green) + 8 * (128 * ONE + ONE / 2)) >> (SHIFT + 3));
}

// With no `v`, both go to `u` in turn. A loop is vectorized only if its step is a constant, so there are two.
VECTORIZED static void chroma_row(uint8_t *restrict u, uint8_t *restrict v, int count, struct row_pair rows, int width)
{
    if (v)
        for (int x = 1; x < width / 2; x++)
            chroma_sample(rows, 2 * x - 1, 2 * x, 2 * x + 1, u + x, v + x);
    else
        for (int x = 2; x < width - 1; x += 2)
            chroma_sample(rows, x - 1, x, x + 1, u + x, u + x + 1);

    int last = width - 1;
    for (int x = 0; x < count; x = FFMAX(x + 1, width / 2)) {
        uint8_t *at = u + (v ? x : 2 * x);
        chroma_sample(rows, av_clip(2 * x - 1, 0, last), FFMIN(2 * x, last), FFMIN(2 * x + 1, last), at,
                      v ? v + x : at + 1);
    }
}

static uint8_t *row_of(const AVFrame *picture, int plane, int y)
{
    return picture->data[plane] + (ptrdiff_t)y * picture->linesize[plane];
}

void tl_yuv420_from_rgba(AVFrame *picture, const uint8_t *rgba, int width, int height)
{
    const AVLumaCoefficients *matrix = av_csp_luma_coeffs_from_avcsp(picture->colorspace);
    double red = av_q2d(matrix->cr), green = av_q2d(matrix->cg), blue = av_q2d(matrix->cb);
    struct weights to_luma = scaled(red, green, blue, 219.0 / 255);
    struct row_pair rows = {.to_u = scaled(-red, -green, 1 - blue, 112.0 / 255 / (1 - blue)),
                            .to_v = scaled(1 - red, -green, -blue, 112.0 / 255 / (1 - red))};

    for (int y = 0; y < picture->height; y++) {
        rows.top = rows.bottom;
        rows.bottom = (const uint32_t *)(const void *)rgba + (ptrdiff_t)FFMIN(y, height - 1) * width;
        uint8_t *luma = row_of(picture, 0, y);
        luma_row(luma, rows.bottom, width, to_luma);
        for (int x = width; x < picture->width; x++)
            luma[x] = luma[width - 1];
        if (y % 2)
            chroma_row(row_of(picture, 1, y / 2), picture->format == AV_PIX_FMT_NV12 ? NULL : row_of(picture, 2, y / 2),
                       picture->width / 2, rows, width);
    }
}
