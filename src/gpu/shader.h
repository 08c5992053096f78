// From an effect's GLSL to the SPIR-V of a compute shader, and what that shader expects to be given.
#pragma once

#include <tatolab/gpu.h>

#include "base/buffer.h"

// The pixels of one work group. Every device allows 128.
#define TL_GROUP_WIDTH 32
#define TL_GROUP_HEIGHT 4

enum tl_binding {
    TL_BINDING_SOURCE,
    TL_BINDING_TARGET,
    TL_BINDING_DIALS, // a tl_dial_value for each
    TL_BINDING_COUNT,
};

struct tl_push_constants {
    uint32_t width, height;
    float elapsed_seconds;
};

// Fills `spirv`, which starts empty. An error names and quotes the lines of `glsl` that are at fault.
int tl_shader_compile(const char *glsl, const struct tl_dial *dials, size_t dial_count, struct tl_buffer *spirv,
                      struct tl_error *err);
