#include "frame/matrix.h"

#include <math.h>

struct matrix {
    double red, green, blue; // their shares of luma
    double black, luma_span, chroma_span;
};

static struct matrix matrix_of(const struct tl_layout *layout)
{
    static const double shares[][2] = {
        [TL_MATRIX_BT601] = {0.299, 0.114},
        [TL_MATRIX_BT709] = {0.2126, 0.0722},
        [TL_MATRIX_BT2020] = {0.2627, 0.0593},
    };
    double red = shares[layout->matrix][0], blue = shares[layout->matrix][1];
    if (layout->is_full_range)
        return (struct matrix){red, 1 - red - blue, blue, 0, 1, 1};
    return (struct matrix){red, 1 - red - blue, blue, 16, 219.0 / 255, 224.0 / 255};
}

static int16_t fixed(double weight, double one)
{
    return (int16_t)lrint(weight * one);
}

struct tl_from_yuv tl_matrix_from_yuv(const struct tl_layout *layout)
{
    struct matrix m = matrix_of(layout);
    double red_v = 2 * (1 - m.red) / m.chroma_span, blue_u = 2 * (1 - m.blue) / m.chroma_span;
    return (struct tl_from_yuv){.luma = fixed(1 / m.luma_span, 8192),
                                .offset = fixed((128 - m.black) / m.luma_span + 0.5, 32),
                                .red_v = fixed(red_v, 8192),
                                .green_u = fixed(-blue_u * m.blue / m.green, 8192),
                                .green_v = fixed(-red_v * m.red / m.green, 8192),
                                .blue_u = fixed(blue_u, 8192)};
}

struct tl_to_yuv tl_matrix_to_yuv(const struct tl_layout *layout)
{
    struct matrix m = matrix_of(layout);
    double y = 65536 * m.luma_span, u = 16384 * m.chroma_span / (1 - m.blue), v = 16384 * m.chroma_span / (1 - m.red);
    return (struct tl_to_yuv){
        .luma = {(uint16_t)lrint(m.red * y), (uint16_t)lrint(m.green * y), (uint16_t)lrint(m.blue * y)},
        .black = (uint16_t)(256 * m.black),
        .u = {fixed(-m.red, u), fixed(-m.green, u), fixed(1 - m.blue, u)},
        .v = {fixed(1 - m.red, v), fixed(-m.green, v), fixed(-m.blue, v)}};
}
