// Scales one plane, a row at a time: down the columns first, where whole rows add up, then along the fewer rows left.
//
// Each output is the mean of the inputs under a box about it, which is as wide as an output, or else as an input. So
// shrinking averages and enlarging is bilinear, by one rule.
#pragma once

#include "frame/kernels.h"

// `outputs` values stand for the inputs from `from` to `from` + `span`, of the `inputs` that there are.
struct tl_axis {
    double from, span;
    size_t inputs, outputs;
};

struct tl_scaler {
    // Set by the caller. The rest starts zeroed.
    const struct tl_kernels *kernels;
    const uint8_t *plane;
    size_t stride, value_size;
    unsigned channels;
    struct tl_axis across, down;

    struct tl_filter filter;
    size_t first, count; // the columns that the filter reads
    float *sums, *inputs[4];
    float *outputs[4]; // the last row made, for each channel
};

// False when out of memory. Call tl_scaler_free either way.
bool tl_scaler_init(struct tl_scaler *scaler);
// Accepts a zeroed scaler.
void tl_scaler_free(struct tl_scaler *scaler);

// Makes row `y` of the first `channels` channels.
void tl_scaler_run(const struct tl_scaler *scaler, size_t y, unsigned channels);
