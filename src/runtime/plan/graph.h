// A plan made real: its nodes, outputs and links, with their shared memory.
#pragma once

#include "runtime/supervise/node.h"

// A link. It is joined to its source whenever that is there, and lasts for as long as the stream's graphs have it.
struct tl_graph_link {
    struct tl_graph_link *next;      // among its source's readers
    struct tl_graph_link *next_side; // among its target's side links
    const struct tl_plan_link *spec;
    int64_t number;
    struct tl_link shared;
    int page_fd;

    struct tl_node *target;
    struct tl_graph_output *source; // while it is wired
    char *awaiting;                 // why a link from another stream is not
    enum tl_error_code awaiting_code;
    bool holds_writer;
    bool is_abandoned;        // it was cut, and the process that could have read it out is gone
    bool has_source_finished; // as its reader was last told
    uint64_t logged_drops;
    struct tl_series series;

    // While its stream reloads.
    struct tl_graph_link *successor; // the same link in the next graph, whose place it will take; or NULL
    bool is_withheld;                // from the reader that is leaving, so that it can end while the source runs on
    bool has_ended;                  // it was cut for good, so the next graph has to begin a new one

    uint64_t uncounted_gaps; // of a link from another machine
    uint64_t excused_losses; // drops and gaps from before --strict applied to it

    // Of a link to the bridge or a dispatcher, whose inputs are in no plan.
    const char *exported_as;
    bool may_drain; // what is queued when it is cut may still leave
};

// Borrows `spec`. It is not wired yet.
struct tl_graph_link *tl_graph_link_create(struct tl_node *target, const struct tl_plan_link *spec,
                                           struct tl_error *err);
// Accepts NULL.
void tl_graph_link_destroy(struct tl_graph_link *link);

struct tl_graph {
    struct tl_plan *plan;
    json_t *recipe;
    json_t *launch; // the nodes' folder and environment; see tl_launch_settings
    // In the plan's order. NULL for a stream that is not loaded.
    struct tl_node **nodes;
    struct tl_graph_link **links;
};

// A source in another stream may always come back.
static inline bool tl_graph_has_finished_source(const struct tl_graph *graph, const struct tl_plan_link *link)
{
    const struct tl_node *source = tl_link_is_remote(link) ? NULL : graph->nodes[link->source_node];
    return source && source->has_finished && !source->wants_restart;
}

// Makes all the shared memory for `graph->plan`, so that a graph that does not fit is refused before anything stops.
// Starts nothing.
int tl_graph_build(struct tl_graph *graph, struct tl_runtime *runtime, struct tl_error *err);
// Frees what tl_graph_build made. None of it may have a process.
void tl_graph_unload(struct tl_graph *graph);
// And the plan and recipe. Accepts a zeroed graph, and leaves one.
void tl_graph_free(struct tl_graph *graph);
