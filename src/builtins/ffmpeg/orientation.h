// The eight ways to rotate and mirror an image.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What to do to a stored image to show it, in this order. Zeroed, nothing.
struct tl_orientation {
    bool transpose;
    bool mirror_x;
    bool mirror_y;
};

// The nearest to a display matrix, which may be NULL.
struct tl_orientation tl_orientation_from_matrix(const int32_t *matrix);

// Fills the packed RGBA `target`, whose size is given, from `source`, whose rows are `stride` bytes apart.
void tl_orientation_copy(struct tl_orientation orientation, const uint8_t *source, ptrdiff_t stride, uint8_t *target,
                         ptrdiff_t width, ptrdiff_t height);
