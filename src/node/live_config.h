// `tatolab set`, for a node that takes a new config while it runs.
#pragma once

#include "node/context.h"

// For `ready`: true, or the fields that it takes live. NULL when it takes none.
json_t *tl_live_config_describe(const struct tl_context *ctx);
// Answers the runtime's requests. On the main thread, between two calls.
void tl_live_config_serve(struct tl_context *ctx);
