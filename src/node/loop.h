#pragma once

#include "node/context.h"

// Runs the hooks, from `setup` to `teardown`. Returns the exit status.
int tl_loop_run(struct tl_context *ctx);
// Two of its steps, for a harness. The second returns when the call ended.
bool tl_loop_are_bags_due(struct tl_context *ctx);
int64_t tl_loop_call_process(struct tl_context *ctx, int64_t began);

// For a hook with a loop of its own. The first sends the runtime a message that has only an `op`. The second sleeps
// unless the order or the inputs' arrivals are no longer those, or the loop has been alerted.
void tl_loop_tell(struct tl_context *ctx, const char *op);
void tl_loop_sleep(struct tl_context *ctx, enum tl_order order, uint64_t arrivals);
