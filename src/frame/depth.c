// Depth in millimetres uses the darkest few levels of 16 bits, and in metres is all beyond white. So it is stretched.
#include <math.h>

#include "base/util.h"
#include "frame/convert.h"
#include "shm/layout.h"

// The lowest reading must not look like none.
#define DARKEST 32

// 0 where there is none.
static double reading_at(const struct tl_image *image, size_t x, size_t y)
{
    const void *row = tl_image_row(image, 0, y);
    if (image->layout.format == TL_FORMAT_GRAY16)
        return ((const uint16_t *)row)[x];
    float value = ((const float *)row)[x];
    return isfinite(value) ? value : 0;
}

static void stretch(const struct tl_image *depth, uint8_t *gray)
{
    size_t width = depth->layout.width, height = depth->layout.height;
    double lowest = INFINITY, highest = -INFINITY;
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++) {
            double reading = reading_at(depth, x, y);
            lowest = reading != 0 && reading < lowest ? reading : lowest;
            highest = reading != 0 && reading > highest ? reading : highest;
        }
    double slope = highest > lowest ? (UINT8_MAX - DARKEST) / (highest - lowest) : 0;
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++) {
            // Clamped, since a node may still be drawing on its frame.
            double reading = reading_at(depth, x, y), below = TL_MAX((highest - reading) * slope, 0);
            *gray++ = reading == 0 ? 0 : (uint8_t)(UINT8_MAX + 0.5 - TL_MIN(below, UINT8_MAX));
        }
}

int tl_image_show(const struct tl_image *source, const struct tl_image *target, struct tl_error *err)
{
    if (!tl_format_is_deep(source->layout.format))
        return tl_image_convert(source, target, err);
    if (tl_image_check(source, err) < 0)
        return -1;
    struct tl_layout layout = {TL_FORMAT_GRAY, source->layout.width, source->layout.height};
    TL_AUTO_FREE uint8_t *pixels = malloc((size_t)layout.width * layout.height);
    if (!pixels)
        return tl_fail(err, "out of memory for showing an image");
    stretch(source, pixels);
    struct tl_image gray = tl_image_at(&layout, pixels);
    return tl_image_convert(&gray, target, err);
}
