// Joining links to their sources, and cutting them, as nodes and streams come and go.
#pragma once

#include "runtime/supervise/stream.h"

// Wires or cuts each of a loaded stream's links, as the state of its two ends now asks.
void tl_wiring_reconcile(struct tl_stream *stream);

// An output of a stream of this machine, whatever its level. NULL, and why, when it is not there now.
struct tl_graph_output *tl_wiring_find_output(const struct tl_runtime *runtime, const struct tl_address *address,
                                              struct tl_error *why);

struct tl_link_walk {
    size_t index;
    struct tl_graph_link *side;
};

struct tl_graph_link *tl_wiring_next_into(const struct tl_node *node, struct tl_link_walk *walk);

// Walks the links into a node: those of its graph, then its side links.
// NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name to declare
#define TL_EACH_LINK_INTO(link, node)                                                                                  \
    for (struct tl_link_walk walk_ = {0}, *once_ = &walk_; once_; once_ = NULL)                                        \
        for (struct tl_graph_link * link; (link = tl_wiring_next_into(node, &walk_));)
// NOLINTEND(bugprone-macro-parentheses)

// Tells a node's new process who it is, and of all its outputs and links. These three are in announce.c.
void tl_wiring_announce(struct tl_node *node);
// Tells it what its ports are linked to, and which inputs get no more.
void tl_wiring_announce_ports(struct tl_node *node);
// Tells it of one output and its links.
void tl_wiring_announce_output(const struct tl_graph_output *output, const char *name);
// After a node's process has ended: wakes each neighbour that it may have been about to wake.
void tl_wiring_after_exit(struct tl_node *node);

// Before a node that had stopped runs again: what was queued for it has been counted as dropped, and must stay so.
void tl_wiring_drop_queues(struct tl_node *node);

void tl_graph_link_tell_writer(const struct tl_graph_link *link, bool is_wired);
void tl_graph_link_tell_reader(const struct tl_graph_link *link, const char *op);

// For a link that is not wired.
void tl_graph_link_wire(struct tl_graph_link *link, struct tl_graph_output *source);
// Ends a link's wiring, if it has one. The reader may still take what is queued.
void tl_graph_link_cut(struct tl_graph_link *link);
// Before a link is destroyed.
void tl_graph_link_remove(struct tl_graph_link *link);

// What it has lost so far will not fail --strict.
void tl_graph_link_excuse_losses(struct tl_graph_link *link);
// Counts all that is queued as dropped. Its reader must have no process.
void tl_graph_link_drop_queue(struct tl_graph_link *link);
// Gives it to the next graph, still wired, with that graph's reader and options.
void tl_graph_link_move(struct tl_graph_link *link, const struct tl_plan_link *spec, struct tl_node *target);

// For a link whose reader is leaving: whether that waits for `source` to stop, and reads its last bags.
bool tl_graph_link_outlasts_source(const struct tl_graph_link *link, const struct tl_graph_output *source);
// And whether what it leaves queued is for the reader of the next graph.
bool tl_graph_link_hands_on_queue(const struct tl_graph_link *link);

// Bags that no one will ever read count as dropped, not queued.
struct tl_link_counts tl_graph_link_count(const struct tl_graph_link *link);

// The plan's level, unless `expose` changed it.
enum tl_exposure tl_wiring_exposure(const struct tl_stream *stream, const struct tl_plan_node *node, size_t port);

// Writes the names of a stream's `output` over those by which it was found, which may have their former spelling.
void tl_wiring_name_output(const struct tl_graph_output *output, struct tl_address *address);
