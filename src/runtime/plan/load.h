// Loading: running a stream's Python function in a child, checking the graph that it gives, and handing that to a
// stream. Until the last step nothing else has changed, so a load that fails leaves no trace.
#pragma once

#include "runtime/supervise/stream.h"

// A command's `load`. These two borrow the recipe, and answer `request` unless they fail at once.
int tl_load_new(struct tl_client *client, struct tl_request request, json_t *recipe, enum tl_mode mode, bool is_strict,
                struct tl_error *err);
// From the recipe that the stream has, with every node started afresh.
int tl_load_again(struct tl_stream *stream, struct tl_request request, struct tl_error *err);

// Only to check `changes`, each node's keys and values, which it borrows. It refuses `request`, or calls
// tl_change_on_plan.
int tl_load_to_check(struct tl_stream *stream, struct tl_request request, json_t *changes, struct tl_error *err);

// Gives up the loads for `stream`, and the attached ones of `client`. With both NULL, all.
void tl_loads_cancel(struct tl_runtime *runtime, const struct tl_stream *stream, const struct tl_client *client);
// Whether a load for it is under way.
bool tl_loads_concern(const struct tl_runtime *runtime, const struct tl_stream *stream);
// The same, but not for one that only checks.
bool tl_loads_bring(const struct tl_runtime *runtime, const struct tl_stream *stream);

void tl_loads_reconcile(struct tl_runtime *runtime);
