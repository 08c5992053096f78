// Joining links to their sources, and cutting them, as nodes and streams come and go.
#pragma once

#include "runtime/supervise/stream.h"

// Wires or cuts each of a loaded stream's links, as the state of its two ends now asks.
void tl_wiring_settle(struct tl_stream *stream);

// Tells a node's new process of all its outputs and links.
void tl_wiring_introduce(struct tl_node *node);
// The same for one output.
void tl_wiring_introduce_outlet(const struct tl_outlet *outlet, const char *name);
// After a node's process has ended: wakes each neighbour that it may have been about to wake.
void tl_wiring_mourn(struct tl_node *node);

// Before a node that had stopped runs again: what was queued for it has been counted as dropped, and must stay so.
void tl_wiring_drop_queues(struct tl_node *node);

// For a link that is not wired.
void tl_edge_wire(struct tl_edge *edge, struct tl_outlet *source);
// Ends a link's wiring, if it has one. The reader may still take what is queued.
void tl_edge_cut(struct tl_edge *edge);
// Before a link is destroyed.
void tl_edge_remove(struct tl_edge *edge);

// What it has lost so far will not fail --strict.
void tl_edge_excuse_losses(struct tl_edge *edge);
// Counts all that is queued as dropped. Its reader must have no process.
void tl_edge_drop_queue(struct tl_edge *edge);
// Gives it to the next graph, still wired, with that graph's reader and options.
void tl_edge_move(struct tl_edge *edge, const struct tl_plan_link *spec, struct tl_node *target);

// For a link whose reader is leaving: whether that waits for `source` to stop, and reads its last bags.
bool tl_edge_outlasts_source(const struct tl_edge *edge, const struct tl_outlet *source);
// And whether what it leaves queued is for the reader of the next graph.
bool tl_edge_hands_on_queue(const struct tl_edge *edge);

// Bags that no one will ever read count as dropped, not queued.
struct tl_link_counts tl_edge_count(const struct tl_edge *edge);

// The plan's level, unless `expose` changed it.
enum tl_exposure tl_wiring_exposure(const struct tl_stream *stream, const struct tl_plan_node *node, size_t output);
