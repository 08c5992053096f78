#include "client/inspect/scale.h"

#include <unistd.h>

// Where the `index`th of `parts` equal parts of `length` begins.
static size_t edge(uint32_t index, uint32_t parts, uint32_t length)
{
    return (size_t)((uint64_t)index * length / parts);
}

uint8_t *tl_image_shrink(struct tl_image from, uint32_t width, uint32_t height)
{
    uint8_t *pixels = malloc((size_t)width * height * 4), *to = pixels;
    for (uint32_t y = 0; pixels && y < height; y++) {
        size_t top = edge(y, height, from.height), bottom = edge(y + 1, height, from.height);
        for (uint32_t x = 0; x < width; x++) {
            size_t left = edge(x, width, from.width), right = edge(x + 1, width, from.width);
            uint64_t sums[4] = {0}, count = TL_MAX((bottom - top) * (right - left), (size_t)1);
            for (size_t row = top; row < bottom; row++)
                for (size_t at = (row * from.width + left) * 4; at < (row * from.width + right) * 4; at += 4)
                    for (size_t channel = 0; channel < 4; channel++)
                        sums[channel] += from.pixels[at + channel];
            for (size_t channel = 0; channel < 4; channel++)
                *to++ = (uint8_t)((sums[channel] + count / 2) / count);
        }
    }
    return pixels;
}

// The middle of the `index`th of `parts` equal parts of `length`.
static size_t middle(uint32_t index, uint32_t parts, uint32_t length)
{
    return edge(2 * index + 1, 2 * parts, length);
}

// Copying the few rows that are needed costs less than mapping the frame for one look.
static bool read_row(const struct tl_frame *frame, size_t row, uint8_t *to)
{
    size_t size = (size_t)frame->info.width * 4;
    off_t offset = (off_t)(tl_pool_offset(tl_surface_slot(frame->surface)) + row * size);
    return pread(frame->holder->pool->fd, to, size, offset) == (ssize_t)size;
}

static void blend_row(const uint8_t *upper, const uint8_t *lower, const size_t *columns, uint32_t width, uint8_t *to)
{
    for (size_t x = 0; x < width; x++) {
        size_t left = columns[2 * x] * 4, right = columns[2 * x + 1] * 4;
        for (size_t end = left + 4; left < end; left++, right++)
            *to++ = (uint8_t)((upper[left] + upper[right] + lower[left] + lower[right] + 2) / 4);
    }
}

uint8_t *tl_image_sample(const struct tl_frame *frame, uint32_t width, uint32_t height)
{
    const struct tl_frame_info *from = &frame->info;
    TL_AUTO_FREE size_t *columns = calloc(2 * (size_t)width, sizeof *columns);
    TL_AUTO_FREE uint8_t *upper = malloc((size_t)from->width * 4);
    TL_AUTO_FREE uint8_t *lower = malloc((size_t)from->width * 4);
    uint8_t *pixels = columns && upper && lower ? malloc((size_t)width * height * 4) : NULL;
    for (uint32_t x = 0; pixels && x < 2 * width; x++)
        columns[x] = middle(x, 2 * width, from->width);
    for (uint32_t y = 0; pixels && y < height; y++) {
        if (!read_row(frame, middle(2 * y, 2 * height, from->height), upper) ||
            !read_row(frame, middle(2 * y + 1, 2 * height, from->height), lower)) {
            free(pixels);
            return NULL;
        }
        blend_row(upper, lower, columns, width, pixels + (size_t)y * width * 4);
    }
    return pixels;
}
