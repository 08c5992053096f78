// What `diagnose` needs to know beyond the graph. See docs/internals/protocols.md.
#pragma once

#include "runtime/supervise/stream.h"

// Every stream's graph, with `vitals` in each node that is loaded. NULL when out of memory.
json_t *tl_vitals_report(const struct tl_runtime *runtime);

// Keeps what a record says about the node's condition, so that no one has to search a long log for it.
void tl_vitals_on_record(struct tl_node *node, const struct tl_log_record *record);

// Returns a pipe into which a Python node writes its threads' stacks, or -1.
int tl_vitals_ask_for_stack(const struct tl_node *node, struct tl_error *err);

// The node itself, or the one of its replicas that is most likely to be in trouble.
const struct tl_node *tl_vitals_worst(const struct tl_node *node);
