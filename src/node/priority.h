#pragma once

#include "node/context.h"

// Gives every thread of the process the node's `scheduling`, or warns that it may not. Later threads inherit it.
void tl_raise_priority(struct tl_context *ctx);
