// Runs the compiler as a subprocess, so that a node neither loads it nor crashes with it.
#pragma once

#include <tatolab/error.h>

#include "base/buffer.h"

// Compiles a compute shader. Compile errors also return 0, with `spirv` empty and the messages in `errors`.
int tl_glslc(const struct tl_buffer *source, struct tl_buffer *spirv, struct tl_buffer *errors, struct tl_error *err);
