// A node's last failing call, for `repro`: its bags, and a hold on their frames. It is only ever in memory.
#pragma once

#include "runtime/supervise/stream.h"

struct tl_failed_call;

// Takes the call that last raised from the node's capture (shm/capture.h), unless it has that one already.
void tl_failed_call_collect(struct tl_node *node);
// For a process that has ended, before its frames are released. If it failed in a call, takes that one.
void tl_failed_call_collect_last(struct tl_node *worker);
// Accepts NULL.
void tl_failed_call_free(struct tl_failed_call *call);

// Before a reload frees the old graph's nodes: their successors of the same names take their calls.
void tl_failed_calls_hand_over(const struct tl_stream *stream);

// Describes it, and lends its bags. See docs/internals/protocols.md.
json_t *tl_failed_call_report(struct tl_node *node, const struct tl_buffer **bags, struct tl_error *err);
// After that: keeps their frames valid for a minute, whatever fails next.
void tl_failed_call_retain(const struct tl_node *node);
