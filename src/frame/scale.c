#include "frame/scale.h"

#include <math.h>

#include "base/util.h"

// Less of an input than this is rounding, and must not bring in a neighbour's NaN.
#define SLIVER 1e-6

struct box {
    double low, high;
    size_t first, count; // the inputs under it
};

static struct box box_at(const struct tl_axis *axis, size_t index)
{
    double step = axis->span / (double)axis->outputs, half = TL_MAX(step, 1) / 2;
    double middle = TL_MIN(axis->from + ((double)index + 0.5) * step, (double)axis->inputs - 0.5);
    struct box box = {TL_MAX(middle - half, 0), TL_MIN(middle + half, (double)axis->inputs)};
    box.first = (size_t)(box.low + SLIVER);
    box.count = (size_t)(box.high - SLIVER) + 1 - box.first;
    return box;
}

static float weight_in(const struct box *box, size_t input)
{
    double covered = TL_MIN(box->high, (double)input + 1) - TL_MAX(box->low, (double)input);
    return (float)(covered / (box->high - box->low));
}

static size_t in_lanes(size_t count)
{
    return (count + TL_LANES - 1) / TL_LANES * TL_LANES;
}

static bool make_filter(struct tl_scaler *scaler)
{
    const struct tl_axis *axis = &scaler->across;
    struct tl_filter *filter = &scaler->filter;
    struct box last = box_at(axis, axis->outputs - 1);
    scaler->first = box_at(axis, 0).first;
    scaler->count = last.first + last.count - scaler->first;
    filter->taps = in_lanes((size_t)ceil(TL_MAX(axis->span / (double)axis->outputs, 1)) + 1);
    filter->starts = calloc(in_lanes(axis->outputs), sizeof *filter->starts);
    filter->weights = calloc(in_lanes(axis->outputs) * filter->taps, sizeof *filter->weights);
    if (!filter->starts || !filter->weights)
        return false;
    for (size_t x = 0; x < axis->outputs; x++) {
        struct box box = box_at(axis, x);
        filter->starts[x] = (uint32_t)(box.first - scaler->first);
        for (size_t tap = 0; tap < box.count; tap++)
            filter->weights[x * filter->taps + tap] = weight_in(&box, box.first + tap);
    }
    return true;
}

bool tl_scaler_init(struct tl_scaler *scaler)
{
    if (!make_filter(scaler))
        return false;
    // The filter reads whole groups, so each row of inputs is followed by zeros.
    size_t channels = scaler->channels, inputs = in_lanes(scaler->count + scaler->filter.taps);
    size_t outputs = in_lanes(scaler->across.outputs);
    scaler->sums = calloc(channels * (2 * inputs + outputs), sizeof(float));
    for (size_t i = 0; scaler->sums && i < channels; i++) {
        scaler->inputs[i] = channels == 1 ? scaler->sums : scaler->sums + (channels + i) * inputs;
        scaler->outputs[i] = scaler->sums + 2 * channels * inputs + i * outputs;
    }
    return scaler->sums;
}

void tl_scaler_free(struct tl_scaler *scaler)
{
    free(scaler->filter.starts);
    free(scaler->filter.weights);
    free(scaler->sums);
}

void tl_scaler_run(const struct tl_scaler *scaler, size_t y, unsigned channels)
{
    const struct tl_kernels *kernels = scaler->kernels;
    const uint8_t *column = scaler->plane + scaler->first * scaler->channels * scaler->value_size;
    struct box box = box_at(&scaler->down, y);
    for (size_t i = 0; i < box.count; i += 2) {
        // A row that is left over pairs with itself.
        size_t upper = box.first + i, lower = i + 1 < box.count ? upper + 1 : upper;
        float share = upper == lower ? 0.5F : 1;
        const void *rows[] = {column + upper * scaler->stride, column + lower * scaler->stride};
        float weights[] = {share * weight_in(&box, upper), share * weight_in(&box, lower)};
        kernels->weigh_rows(scaler->sums, rows, weights, scaler->value_size, scaler->count * scaler->channels, i > 0);
    }
    if (scaler->channels > 1)
        kernels->split_floats(scaler->inputs, scaler->sums, scaler->channels, scaler->count);
    for (unsigned i = 0; i < channels; i++)
        kernels->filter(scaler->outputs[i], scaler->inputs[i], scaler->filter, scaler->across.outputs,
                        scaler->value_size == sizeof(float));
}
