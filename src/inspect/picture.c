#include "inspect/picture.h"

#include "base/util.h"

// The rows or columns that one pixel is made of.
struct span {
    size_t first, step, count;
};

// Of the `index`th of `parts` equal parts of `length`.
static struct span span_of(uint32_t index, uint32_t parts, uint32_t length, uint32_t samples)
{
    size_t start = (size_t)index * length / parts, end = ((size_t)index + 1) * length / parts;
    size_t size = TL_MAX(end - start, (size_t)1), count = TL_MIN(size, (size_t)samples), step = size / count;
    return (struct span){start + step / 2, step, count};
}

static void average(struct tl_picture from, struct span rows, struct span columns, uint8_t *to)
{
    uint64_t sums[4] = {0}, count = rows.count * columns.count;
    for (size_t y = 0; y < rows.count; y++) {
        const uint8_t *row = from.pixels + ((rows.first + y * rows.step) * from.width + columns.first) * 4;
        for (size_t x = 0; x < columns.count; x++)
            for (size_t channel = 0; channel < 4; channel++)
                sums[channel] += row[x * columns.step * 4 + channel];
    }
    for (size_t channel = 0; channel < 4; channel++)
        to[channel] = (uint8_t)((sums[channel] + count / 2) / count);
}

uint8_t *tl_picture_shrink(struct tl_picture from, uint32_t width, uint32_t height, uint32_t samples)
{
    TL_AUTO_FREE struct span *columns = calloc(width, sizeof *columns);
    uint8_t *pixels = columns ? malloc((size_t)width * height * 4) : NULL;
    for (uint32_t x = 0; pixels && x < width; x++)
        columns[x] = span_of(x, width, from.width, samples);
    for (uint32_t y = 0; pixels && y < height; y++) {
        struct span rows = span_of(y, height, from.height, samples);
        for (uint32_t x = 0; x < width; x++)
            average(from, rows, columns[x], pixels + ((size_t)y * width + x) * 4);
    }
    return pixels;
}
