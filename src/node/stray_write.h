// Frames that a node received are mapped read-only, and some libraries write all the same. That ends the node.
#pragma once

#include "node/context.h"

// From now on, such a write says what it was before the node dies, in the log and in the graph. Borrows `ctx`.
void tl_explain_stray_writes(struct tl_context *ctx);
