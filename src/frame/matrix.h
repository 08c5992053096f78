// The weights between YUV and RGB, in the fixed point of the kernels.
#pragma once

#include <tatolab/image.h>

// In 8192ths, for Y, U and V in 256ths of a level about 128. `offset` is in 32nds of a level, as the sums are.
struct tl_from_yuv {
    int16_t luma, offset, red_v, green_u, green_v, blue_u;
};

// For red, green and blue: luma's in 65536ths, with `black` in 256ths of a level, and chroma's in 32768ths.
struct tl_to_yuv {
    uint16_t luma[3], black;
    int16_t u[3], v[3];
};

struct tl_from_yuv tl_matrix_from_yuv(const struct tl_layout *layout);
struct tl_to_yuv tl_matrix_to_yuv(const struct tl_layout *layout);
