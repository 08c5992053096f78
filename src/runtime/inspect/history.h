// Samples every node's and link's counters once a second, while anything happens.
//
// The runtime does this, and not the nodes, since a node that is stuck or dead is when the history matters. After a
// quiet second it asks each node to say when it next runs, by the counter that every read and write checks anyway,
// and stops. So an idle runtime does not wake.
#pragma once

#include "runtime/supervise/stream.h"

// Something has happened, or is about to.
void tl_history_resume(struct tl_runtime *runtime);
void tl_history_reconcile(struct tl_runtime *runtime);

// Before a reload frees the old graph's nodes and links: their successors of the same names take their rows.
void tl_history_hand_over(struct tl_stream *stream);

// Lists the series of `stream`, or of all for NULL, and appends their rows in that order. See
// docs/internals/protocols.md.
json_t *tl_history_report(struct tl_runtime *runtime, const struct tl_stream *stream, int64_t since_ns,
                          struct tl_buffer *rows);
