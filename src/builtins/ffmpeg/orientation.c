#include "ffmpeg/orientation.h"

#include <math.h>
#include <string.h>

#define PIXEL ((ptrdiff_t)4)
// A rotation reads down columns. Strips this wide keep the source lines in cache for the rows that follow.
#define STRIP 32

struct tl_orientation tl_orientation_from_matrix(const int32_t *matrix)
{
    if (!matrix)
        return (struct tl_orientation){0};

    // The stored point (x, y) is shown at (a x + c y, b x + d y).
    double a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
    if (fabs(b) + fabs(c) > fabs(a) + fabs(d))
        return (struct tl_orientation){.transpose = true, .mirror_x = c < 0, .mirror_y = b < 0};
    return (struct tl_orientation){.mirror_x = a < 0, .mirror_y = d < 0};
}

void tl_orientation_copy(struct tl_orientation orientation, const uint8_t *source, ptrdiff_t stride, uint8_t *target,
                         ptrdiff_t width, ptrdiff_t height)
{
    // How far a step to the right, and a step down, in the target moves in the source.
    ptrdiff_t right = orientation.transpose ? stride : PIXEL;
    ptrdiff_t down = orientation.transpose ? PIXEL : stride;
    if (orientation.mirror_x) {
        source += (width - 1) * right;
        right = -right;
    }
    if (orientation.mirror_y) {
        source += (height - 1) * down;
        down = -down;
    }

    if (right == PIXEL) {
        for (ptrdiff_t y = 0; y < height; y++)
            memcpy(target + y * width * PIXEL, source + y * down, (size_t)(width * PIXEL));
        return;
    }
    ptrdiff_t strip = orientation.transpose ? STRIP : width;
    for (ptrdiff_t left = 0; left < width; left += strip) {
        ptrdiff_t end = left + strip < width ? left + strip : width;
        for (ptrdiff_t y = 0; y < height; y++)
            for (ptrdiff_t x = left; x < end; x++)
                memcpy(target + (y * width + x) * PIXEL, source + y * down + x * right, PIXEL);
    }
}
