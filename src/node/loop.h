#pragma once

#include "node/context.h"

// Runs the hooks, from `setup` to `teardown`. Returns the exit status.
int tl_loop_run(struct tl_context *ctx);
// Two of its steps, for a harness. The second returns when the call ended.
bool tl_loop_are_bags_due(struct tl_context *ctx);
int64_t tl_loop_call_process(struct tl_context *ctx, int64_t began);
