#include "frame/tensor.h"

#include <string.h>

#include "base/util.h"
#include "frame/convert.h"
#include "frame/sampler.h"
#include "shm/layout.h"

static size_t value_size_of(const struct tl_tensor *tensor)
{
    return tensor->is_float || tensor->format == TL_FORMAT_FLOAT32 ? 4 : tensor->format == TL_FORMAT_GRAY16 ? 2 : 1;
}

size_t tl_tensor_size(const struct tl_tensor *tensor, struct tl_error *err)
{
    if (!tl_layout_size(&(struct tl_layout){tensor->format, tensor->width, tensor->height}, err))
        return 0;
    if (tl_format_is_yuv(tensor->format) || tensor->format == TL_FORMAT_BYTES)
        tl_fail(err, "a tensor is rgba, rgb, bgr, gray, gray16 or float32, not %s", tl_format_name(tensor->format));
    else if ((unsigned)tensor->fit > TL_FIT_CROP)
        tl_fail(err, "%u is no way to fit an image", (unsigned)tensor->fit);
    else
        return (size_t)tensor->width * tensor->height * tl_format_channels(tensor->format) * value_size_of(tensor);
    return 0;
}

// The largest rectangle in the middle of `room` that has the proportions of `shape`.
static struct tl_rect fit_inside(struct tl_rect room, struct tl_rect shape)
{
    uint64_t width = ((uint64_t)room.height * shape.width + shape.height / 2) / TL_MAX(shape.height, 1);
    uint64_t height = ((uint64_t)room.width * shape.height + shape.width / 2) / TL_MAX(shape.width, 1);
    uint32_t across = (uint32_t)TL_MIN(TL_MAX(width, 1), room.width);
    uint32_t down = (uint32_t)TL_MIN(TL_MAX(height, 1), room.height);
    return (struct tl_rect){(room.width - across) / 2, (room.height - down) / 2, across, down};
}

struct tl_placement tl_tensor_placement(const struct tl_tensor *tensor, uint32_t width, uint32_t height)
{
    struct tl_rect source = {0, 0, width, height}, target = {0, 0, tensor->width, tensor->height};
    return (struct tl_placement){tensor->fit == TL_FIT_CROP ? fit_inside(source, target) : source,
                                 tensor->fit == TL_FIT_LETTERBOX ? fit_inside(target, source) : target};
}

struct store {
    const struct tl_kernels *kernels;
    const struct tl_tensor *tensor;
    uint8_t *data;
    size_t stride, value_size;
    unsigned channels;
    uint8_t *merged; // a row of bytes, on their way to being floats
};

static void store_values(const struct store *store, void *to, const uint8_t *bytes, size_t count)
{
    if (store->value_size == 1)
        memcpy(to, bytes, count);
    else if (store->value_size == 2)
        store->kernels->bytes_to_words(to, bytes, count);
    else
        store->kernels->bytes_to_floats(to, bytes, count);
}

// Stores `count` pixels from (x, y) on.
static void store_pixels(const struct store *store, size_t x, size_t y, struct tl_channels from, size_t count)
{
    const struct tl_tensor *tensor = store->tensor;
    uint8_t *row = store->data + y * store->stride;
    if (tensor->format == TL_FORMAT_BGR)
        from = (struct tl_channels){{from.rows[2], from.rows[1], from.rows[0]}};
    if (tensor->is_channels_first || store->channels == 1) {
        for (size_t i = 0; i < store->channels; i++)
            store_values(store, row + i * tensor->height * store->stride + x * store->value_size, from.rows[i], count);
        return;
    }
    row += x * store->channels * store->value_size;
    store->kernels->merge(store->value_size == 1 ? row : store->merged, from.rows, store->channels, count);
    if (store->value_size > 1)
        store_values(store, row, store->merged, count * store->channels);
}

static void store_row(const struct store *store, const struct tl_sampler *sampler, struct tl_rect place, size_t y)
{
    enum tl_format format = sampler->image->layout.format;
    void *values = store->data + (place.y + y) * store->stride + place.x * store->value_size;
    if (store->channels > 1)
        store_pixels(store, place.x, place.y + y, tl_sample_colour(sampler, y, store->channels == 4), place.width);
    else if (!tl_format_is_deep(format) || store->value_size == 1)
        store_values(store, values, tl_sample_gray(sampler, y), place.width);
    else if (store->value_size == 2)
        store->kernels->floats_to_words(values, tl_sample_deep(sampler, y), place.width,
                                        UINT16_MAX / tl_white_of(format));
    else
        store->kernels->divide_floats(values, tl_sample_deep(sampler, y), place.width, tl_white_of(format),
                                      store->tensor->format != TL_FORMAT_FLOAT32);
}

int tl_tensor_fill(const struct tl_image *source, const struct tl_tensor *tensor, uint8_t *data, size_t stride,
                   struct tl_error *err)
{
    struct tl_placement placement = tl_tensor_placement(tensor, source->layout.width, source->layout.height);
    struct tl_rect place = placement.target;
    size_t width = tensor->width, right = place.x + place.width;
    TL_AUTO_FREE uint8_t *rows = calloc(6, width);
    struct tl_sampler sampler;
    if (!tl_sampler_init(&sampler, tl_convert_kernels(), source, placement) || !rows) {
        tl_sampler_free(&sampler);
        return tl_fail(err, "out of memory for converting an image");
    }
    struct tl_channels black = {{rows, rows, rows, memset(rows + width, UINT8_MAX, width)}};
    struct store store = {
        sampler.kernels, tensor, data, stride, value_size_of(tensor), tl_format_channels(tensor->format),
        rows + 2 * width};

    for (size_t y = 0; y < tensor->height; y++) {
        bool is_bar = y < place.y || y >= place.y + place.height;
        if (is_bar || place.x)
            store_pixels(&store, 0, y, black, is_bar ? width : place.x);
        if (!is_bar)
            store_row(&store, &sampler, place, y - place.y);
        if (!is_bar && right < width)
            store_pixels(&store, right, y, black, width - right);
    }
    tl_sampler_free(&sampler);
    return 0;
}

int tl_image_to_tensor(const struct tl_image *source, const struct tl_tensor *tensor, void *data, struct tl_error *err)
{
    size_t size = tl_tensor_size(tensor, err);
    if (!size || tl_image_check(source, err) < 0)
        return -1;
    if (tensor->fit == TL_FIT_STRETCH && !tensor->is_channels_first && !tensor->is_float) {
        struct tl_image image = tl_image_at(&(struct tl_layout){tensor->format, tensor->width, tensor->height}, data);
        return tl_image_convert(source, &image, err);
    }
    size_t planes = tensor->is_channels_first ? tl_format_channels(tensor->format) : 1;
    return tl_tensor_fill(source, tensor, data, size / planes / tensor->height, err);
}
