// Runs the compiler, as a program: so a node never loads it, and it cannot crash one.
#pragma once

#include <tatolab/error.h>

#include "base/buffer.h"

// Compiles a compute shader. For one with errors it returns 0 too, with `spirv` empty and the reasons in `complaints`.
int tl_glslc(const struct tl_buffer *source, struct tl_buffer *spirv, struct tl_buffer *complaints,
             struct tl_error *err);
