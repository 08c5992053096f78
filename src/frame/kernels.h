// The inner loops, each over one row. They are plain C that the compiler vectorizes, built once for each instruction
// set. "Bytes" are 8-bit values, and "chroma" is U or V in 256ths of a level about 128. No output overlaps an input.
#pragma once

#include "frame/matrix.h"

// Weights come in groups of this many, and outputs are made this many at a time.
#define TL_LANES 4

// For each output of a row, the first input that it takes, and the weights of `taps` inputs from there on.
struct tl_filter {
    uint32_t *starts;
    float *weights;
    size_t taps;
};

struct tl_kernels {
    // Between `channels` rows and one that has them in turn. There are 2, 3 or 4.
    void (*split)(uint8_t *const rows[], const uint8_t *pixels, unsigned channels, size_t count);
    void (*merge)(uint8_t *pixels, const uint8_t *const rows[], unsigned channels, size_t count);
    void (*split_floats)(float *const rows[], const float *pixels, unsigned channels, size_t count);

    void (*yuv_to_rgb)(uint8_t *const rgb[3], const uint8_t *luma, const int16_t *u, const int16_t *v, size_t count,
                       struct tl_from_yuv by);
    // Weighs the two nearest rows of `count` chroma samples, which lie `step` bytes apart, for yuv420_to_rgb. The
    // result is in 64ths of a level, with each end repeated.
    void (*blend_chroma)(int16_t *blend, const uint8_t *near, const uint8_t *far, size_t step, size_t count);
    // It writes whole pairs of pixels.
    void (*yuv420_to_rgb)(uint8_t *const rgb[3], const uint8_t *luma, const int16_t *u_blend, const int16_t *v_blend,
                          size_t width, bool is_centered, struct tl_from_yuv by);
    void (*luma_to_gray)(uint8_t *gray, const uint8_t *luma, size_t count, struct tl_from_yuv by);
    void (*rgb_to_luma)(uint8_t *luma, const uint8_t *const rgb[3], size_t count, struct tl_to_yuv by);
    // Weighs two rows of `width` values down to one of half as many, in 16ths of a level. `scratch` has `width` + 2.
    void (*downsample)(int16_t *half, const uint8_t *upper, const uint8_t *lower, size_t width, bool is_centered,
                       int16_t *scratch);
    void (*rgb_to_chroma)(uint8_t *chroma, const int16_t *const halves[3], size_t count, const int16_t by[3]);

    // Sets or, with `adds`, increases `sums` by two weighted rows, whose values take `size` bytes: 1, 2 or a float's 4.
    void (*weigh_rows)(float *sums, const void *const rows[2], const float weights[2], size_t size, size_t count,
                       bool adds);
    // Makes `count` outputs, rounded up to TL_LANES. An input that is not finite spoils only those that cover it.
    void (*filter)(float *outputs, const float *inputs, struct tl_filter filter, size_t count, bool may_be_nan);

    // The whole numbers are rounded and clamped, and NaN gives 0.
    void (*floats_to_bytes)(uint8_t *bytes, const float *floats, size_t count, float factor);
    void (*floats_to_words)(uint16_t *words, const float *floats, size_t count, float factor);
    void (*floats_to_chroma)(int16_t *chroma, const float *floats, size_t count);
    void (*divide_floats)(float *quotients, const float *floats, size_t count, float divisor, bool clamps); // to 0..1
    // White stays white: 65535, or 1.
    void (*bytes_to_words)(uint16_t *words, const uint8_t *bytes, size_t count);
    void (*bytes_to_floats)(float *floats, const uint8_t *bytes, size_t count);
};

extern const struct tl_kernels tl_kernels_baseline; // SSE2 on x86-64, NEON on arm64
#ifdef __x86_64__
extern const struct tl_kernels tl_kernels_sse4, tl_kernels_avx2;
#endif
