// Pixel effects in GLSL, run by Vulkan: on a GPU when there is one, else on the CPU. A node has a Vulkan device only
// while it has an effect.
#ifndef TATOLAB_GPU_H
#define TATOLAB_GPU_H

#include <stddef.h>
#include <stdint.h>

#include "api.h"
#include "error.h"
#include "frame.h"

#define TL_EFFECT_MAX_DIALS 64

// Any thread may compile, apply or free one. A node's effects run one at a time.
struct tl_effect;

enum tl_dial_type {
    TL_DIAL_FLOAT,
    TL_DIAL_INT,
    TL_DIAL_VEC2,
    TL_DIAL_VEC4,
};

// A uniform, which the GLSL reads as `dials.<name>`.
struct tl_dial {
    const char *name;
    enum tl_dial_type type;
};

union tl_dial_value {
    float floats[4];
    int32_t integer;
};

// `glsl` defines `vec4 effect(vec4 source, ivec2 at)`. Slow, as it runs glslc: call it in `setup`. The caller frees the
// result. With no dials, `dials` and later `values` may be NULL.
TL_API struct tl_effect *tl_effect_compile(struct tl_context *ctx, const char *glsl, const struct tl_dial *dials,
                                           size_t dial_count, struct tl_error *err);

// Accepts NULL. No thread may be applying it. Does nothing in the child of a fork.
TL_API void tl_effect_free(struct tl_effect *effect);

// Writes all of `target`, a new frame of the size of `source`, and returns when that is done. `values` has one item
// for each dial, in their order. If the device is lost, this also puts the node in Error.
TL_API int tl_effect_apply(struct tl_effect *effect, struct tl_frame *source, struct tl_frame *target,
                           const union tl_dial_value *values, struct tl_error *err);

#endif
