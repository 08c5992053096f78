#include "ffmpeg/yuv420.h"

#include <math.h>

#include <libavutil/csp.h>

#ifdef __x86_64__
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif

// Weights are fixed-point.
#define SHIFT 16
#define ONE (1 << SHIFT)

// A pixel is read as one little-endian word. Red and blue are then far enough apart to be summed together.
#define RED_AND_BLUE 0x00ff00ffU

// A row of chroma is upsampled on the stack.
#define MAX_WIDTH 8192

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

static uint8_t *row_of(const AVFrame *image, int plane, int y)
{
    return image->data[plane] + (ptrdiff_t)y * image->linesize[plane];
}

void tl_yuv420_from_rgba(AVFrame *image, const uint8_t *rgba, int width, int height)
{
    const AVLumaCoefficients *matrix = av_csp_luma_coeffs_from_avcsp(image->colorspace);
    double red = av_q2d(matrix->cr), green = av_q2d(matrix->cg), blue = av_q2d(matrix->cb);
    struct weights to_luma = scaled(red, green, blue, 219.0 / 255);
    struct row_pair rows = {.to_u = scaled(-red, -green, 1 - blue, 112.0 / 255 / (1 - blue)),
                            .to_v = scaled(1 - red, -green, -blue, 112.0 / 255 / (1 - red))};

    for (int y = 0; y < image->height; y++) {
        rows.top = rows.bottom;
        rows.bottom = (const uint32_t *)(const void *)rgba + (ptrdiff_t)FFMIN(y, height - 1) * width;
        uint8_t *luma = row_of(image, 0, y);
        luma_row(luma, rows.bottom, width, to_luma);
        for (int x = width; x < image->width; x++)
            luma[x] = luma[width - 1];
        if (y % 2)
            chroma_row(row_of(image, 1, y / 2), image->format == AV_PIX_FMT_NV12 ? NULL : row_of(image, 2, y / 2),
                       image->width / 2, rows, width);
    }
}

bool tl_yuv420_is_plain(const AVFrame *image)
{
    enum AVColorSpace matrix = image->colorspace;
    return image->format == AV_PIX_FMT_YUV420P && image->width <= MAX_WIDTH &&
           (matrix == AVCOL_SPC_BT709 || matrix == AVCOL_SPC_BT470BG || matrix == AVCOL_SPC_SMPTE170M) &&
           (image->chroma_location == AVCHROMA_LOC_LEFT || image->chroma_location == AVCHROMA_LOC_CENTER);
}

// Gives each pixel of row `y` its chroma from `plane`, in sixteenths of a level and with 0 for none.
VECTORIZED static void upsample_chroma(int16_t *restrict out, const AVFrame *image, int plane, int y)
{
    int count = (image->width + 1) / 2, last_row = (image->height - 1) / 2;
    const uint8_t *near = row_of(image, plane, y / 2);
    const uint8_t *far = row_of(image, plane, av_clip(y / 2 + (y % 2 ? 1 : -1), 0, last_row));
    int16_t blend[MAX_WIDTH / 2 + 2]; // with each end repeated
    for (int x = 0; x < count; x++)
        blend[x + 1] = (int16_t)(3 * near[x] + far[x] - 4 * 128);
    blend[0] = (int16_t)(3 * near[0] + far[0] - 4 * 128);
    blend[count + 1] = blend[count];

    // The quarters that an even pixel takes from the sample before, and an odd one from the sample after.
    int before = image->chroma_location == AVCHROMA_LOC_CENTER, after = 2 - before;
    for (ptrdiff_t x = 0; x < count; x++) {
        out[2 * x] = (int16_t)((4 - before) * blend[x + 1] + before * blend[x]);
        out[2 * x + 1] = (int16_t)((4 - after) * blend[x + 1] + after * blend[x + 2]);
    }
}

struct to_rgb {
    int black, by_luma;
    struct weights by_u, by_v;
};

static inline uint32_t level_of(int weighed)
{
    return (uint32_t)FFMIN(FFMAX(weighed >> SHIFT, 0), 255);
}

VECTORIZED static void rgba_row(uint32_t *restrict row, const uint8_t *restrict luma, const int16_t *u,
                                const int16_t *v, int width, struct to_rgb mix)
{
    for (int x = 0; x < width; x++) {
        int grey = (luma[x] - mix.black) * mix.by_luma + ONE / 2;
        row[x] = level_of(grey + v[x] * mix.by_v.red) |
                 level_of(grey + u[x] * mix.by_u.green + v[x] * mix.by_v.green) << 8 |
                 level_of(grey + u[x] * mix.by_u.blue) << 16 | 0xff000000U;
    }
}

void tl_yuv420_to_rgba(const AVFrame *image, uint8_t *rgba)
{
    const AVLumaCoefficients *matrix = av_csp_luma_coeffs_from_avcsp(image->colorspace);
    double red = av_q2d(matrix->cr), green = av_q2d(matrix->cg), blue = av_q2d(matrix->cb);
    bool full = image->color_range == AVCOL_RANGE_JPEG;
    double per_sixteenth = (full ? 2 : 255.0 / 112) / 16;
    struct to_rgb mix = {.black = full ? 0 : 16,
                         .by_luma = full ? ONE : ONE * 255 / 219,
                         .by_u = scaled(0, -blue / green, 1, per_sixteenth * (1 - blue)),
                         .by_v = scaled(1, -red / green, 0, per_sixteenth * (1 - red))};

    int16_t u[MAX_WIDTH], v[MAX_WIDTH];
    for (int y = 0; y < image->height; y++) {
        upsample_chroma(u, image, 1, y);
        upsample_chroma(v, image, 2, y);
        rgba_row((uint32_t *)(void *)rgba + (ptrdiff_t)y * image->width, row_of(image, 0, y), u, v, image->width, mix);
    }
}
