// `tatolab set`: changes to the config of a stream's nodes, one at a time for each stream.
//
// All its values are checked before any is applied. A node that takes them live checks them itself, which is quick.
// For any other the loader does, and that node is then restarted. A node's entry in the plan has the values in `live`.
#pragma once

#include "runtime/supervise/stream.h"

// `settings` is a list of `node.key=value`. Answers `request`, unless it fails at once.
int tl_change_add(struct tl_stream *stream, struct tl_request request, const json_t *settings, struct tl_error *err);
// The loader has passed the first change, and gave this plan.
void tl_change_on_plan(struct tl_stream *stream, json_t *plan);
// A reload or a stop has cancelled that load.
void tl_change_begin_again(struct tl_stream *stream);
// A `configured` message. NULL when the process has ended without one.
void tl_change_on_reply(struct tl_node *worker, const json_t *reply);

// Whether a command still waits for a node to take its values. A reload waits for that, or it would undo them.
bool tl_changes_await_node(const struct tl_stream *stream);

void tl_changes_reconcile(struct tl_stream *stream);
// Before the stream is destroyed.
void tl_changes_free(struct tl_stream *stream);
