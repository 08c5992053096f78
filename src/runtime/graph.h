// A plan made real: its nodes, outputs and links, with their shared memory.
#pragma once

#include "runtime/node.h"

// A link. It belongs to its target, and is joined to its source whenever that is there.
struct tl_edge {
    struct tl_edge *next; // among its source's readers
    const struct tl_plan_link *spec;
    int64_t number;
    struct tl_link link;
    int page_fd;

    struct tl_node *target;
    struct tl_outlet *source; // while it is wired
    char *awaiting;           // why a link from another stream is not
    bool holds_writer;
    bool is_abandoned; // it was cut, and the process that could have read it out is gone

    uint64_t uncounted_gaps; // of a link from another machine

    // Of a link to the bridge.
    const char *exported_as;
    bool may_drain; // what is queued when it is cut may still leave
};

// Borrows `spec`. It is not wired yet.
struct tl_edge *tl_edge_create(struct tl_node *target, const struct tl_plan_link *spec, struct tl_error *err);
// Accepts NULL.
void tl_edge_destroy(struct tl_edge *edge);

struct tl_graph {
    struct tl_plan *plan;
    json_t *recipe;
    json_t *launch; // the nodes' folder and environment; see tl_launch_settings
    // In the plan's order. NULL for a stream that is not loaded.
    struct tl_node **nodes;
    struct tl_edge **edges;
};

// Makes all the shared memory for `graph->plan`, so that a graph that does not fit is refused before anything stops.
// Starts nothing.
int tl_graph_build(struct tl_graph *graph, struct tl_runtime *runtime, struct tl_error *err);
// Frees what tl_graph_build made. None of it may have a process.
void tl_graph_unload(struct tl_graph *graph);
// And the plan and recipe. Accepts a zeroed graph, and leaves one.
void tl_graph_free(struct tl_graph *graph);

// Whether a node of `old` can run on in `new` as it is.
bool tl_graph_can_keep(const struct tl_graph *old, const struct tl_node *node, const struct tl_graph *new);
// Moves the nodes of `old` that are not leaving into `new`, with the links into them that did not change.
void tl_graph_inherit(struct tl_graph *new, struct tl_graph *old);
