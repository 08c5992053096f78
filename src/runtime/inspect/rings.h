// Whose a ring is, for a trace that has found its number in a span.
#pragma once

#include "runtime/supervise/stream.h"

// Describes its writer, and lends its descriptor, which is -1 where a trace can go no further. See
// docs/internals/protocols.md.
json_t *tl_rings_describe(const struct tl_runtime *runtime, uint64_t number, int *fd);
