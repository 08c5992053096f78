#pragma once

#include "node/context.h"

// Logs an error the first time that `identity` is seen, and from then on only counts it. `from_library` marks words
// that are not the node's own. Without the lock.
void tl_log_once(struct tl_context *ctx, const char *identity, const struct tl_error *err, bool from_library);
// Logs the counts. Due at `repeats_due_ns`. Without the lock.
void tl_log_repeats(struct tl_context *ctx);
// Logs and counts a failure that does not end the node. Without the lock.
void tl_report_failure(struct tl_context *ctx, const struct tl_error *err);
