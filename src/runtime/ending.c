// The order in which a stream's nodes end, and what they leave behind.
#include "runtime/wiring.h"

// Nodes that have not had their turn by then stop without draining, so that a stuck source cannot cost a recorder its
// `teardown`.
#define STOP_ALL_NS (4 * TL_SECOND)
#define KILL_ALL_NS (5 * TL_SECOND)

void tl_stream_finish_readers(struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    bool has_source[TL_MAX_NODES] = {0}, may_get_more[TL_MAX_NODES] = {0};
    for (const struct tl_plan_link *link = graph->plan->links; link < graph->plan->links + graph->plan->link_count;
         link++) {
        const struct tl_node *source = tl_link_is_remote(link) ? NULL : graph->nodes[link->source_node];
        has_source[link->target_node] = true;
        may_get_more[link->target_node] |= !source || !source->has_finished || source->wants_restart;
    }
    for (size_t i = 0; i < graph->plan->node_count; i++) {
        struct tl_node *node = graph->nodes[i];
        if (has_source[i] && !may_get_more[i] && node->spec->execution == TL_REACTIVE && node->is_started &&
            !stream->leaving_since_ns)
            tl_node_end(node, TL_TOLD_TO_DRAIN);
    }
}

void tl_stream_restart_node(struct tl_stream *stream, struct tl_node *node)
{
    node->wants_restart = true;
    for (size_t i = 0; i < node->outlet_count; i++) {
        TL_EACH(edge, node->outlets[i].readers) {
            if (!edge->target->has_followed || edge->target->wants_restart)
                continue;
            // They start together, as in a load.
            node->has_tried_setup = edge->target->has_tried_setup = stream->is_gate_open = false;
            stream->gate_ns = tl_now_ns() + TL_SETUP_PATIENCE_NS;
            tl_stream_restart_node(stream, edge->target);
        }
    }
}

static bool is_active(const struct tl_node *node)
{
    return node->process && !node->is_done;
}

#define NO_ONE SIZE_MAX

// For each node, one that may still write to it. A link from a node that stays counts until it is cut.
static void find_feeders(const struct tl_graph *graph, size_t feeders[TL_MAX_NODES], bool *is_cut_due)
{
    for (size_t i = 0; i < graph->plan->node_count; i++)
        feeders[i] = NO_ONE;
    for (size_t i = 0; i < graph->plan->link_count; i++) {
        const struct tl_edge *edge = graph->edges[i];
        if (!edge->source || !edge->target->is_leaving)
            continue;
        const struct tl_node *source = edge->source->node;
        if (tl_link_is_remote(edge->spec) || !source->is_leaving || edge->target->is_sealed)
            *is_cut_due = true;
        else if (is_active(source) && source->is_started)
            feeders[edge->spec->target_node] = edge->spec->source_node;
    }
}

// Each node that waits has a feeder that waits too, so going upstream for long enough ends on a cycle.
static void break_cycle(const struct tl_graph *graph, const size_t feeders[TL_MAX_NODES], size_t node)
{
    for (size_t step = 0; step < graph->plan->node_count && feeders[node] != NO_ONE; step++)
        node = feeders[node];
    graph->nodes[node]->is_sealed = true;
    tl_runtime_stir(graph->nodes[node]->runtime);
}

bool tl_stream_see_off(struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    size_t feeders[TL_MAX_NODES], waiting = NO_ONE;
    bool is_cut_due = false, have_gone = true, is_one_ending = false;
    find_feeders(graph, feeders, &is_cut_due);
    if (is_cut_due)
        return false; // the cut stirs the runtime
    bool is_late = tl_runtime_is_due(stream->runtime, stream->leaving_since_ns + STOP_ALL_NS);

    for (size_t i = 0; i < graph->plan->node_count; i++) {
        struct tl_node *node = graph->nodes[i];
        if (!node->is_leaving || !node->process)
            continue;
        have_gone = false;
        if (is_late || !node->is_started || feeders[i] == NO_ONE)
            tl_node_end(node, is_late ? TL_TOLD_TO_STOP : TL_TOLD_TO_DRAIN);
        int64_t deadline = stream->leaving_since_ns + KILL_ALL_NS;
        if (deadline > stream->runtime->now_ns)
            node->kill_ns = node->kill_ns ? TL_MIN(node->kill_ns, deadline) : deadline;
        is_one_ending |= is_active(node) && node->told;
        waiting = is_active(node) && !node->told ? i : waiting;
    }
    if (waiting != NO_ONE && !is_one_ending)
        break_cycle(graph, feeders, waiting);
    return have_gone;
}

static int describe_drops(const struct tl_edge *edge, uint64_t dropped, struct tl_error *err)
{
    char source[TL_ADDRESS_SIZE];
    const struct tl_plan_node *target = edge->target->spec;
    return tl_fail(err, "%s/%s dropped %ju of the %ju bags from %s", target->name,
                   target->inputs.items[edge->spec->target_port].name, (uintmax_t)dropped,
                   (uintmax_t)tl_edge_count(edge).sent, tl_address_format(&edge->spec->source, source));
}

void tl_stream_log_losses(const struct tl_stream *stream)
{
    for (size_t i = 0; i < stream->graph.plan->link_count; i++) {
        const struct tl_edge *edge = stream->graph.edges[i];
        struct tl_link_counts counts = tl_edge_count(edge);
        struct tl_error text;
        if (!edge->target->is_leaving || counts.sent == counts.received)
            continue;
        describe_drops(edge, counts.sent - counts.received, &text);
        tl_node_say(edge->target, edge->spec->delivery == TL_NEWEST ? TL_DEBUG : TL_WARN, "%s", text.message);
    }
}

static int check_node(const struct tl_node *node, struct tl_error *err)
{
    const char *name = node->spec->name;
    if (node->failures)
        return tl_fail(err, "%s failed: %s", name, node->error_reason ? node->error_reason : "out of memory");
    if (tl_load(&node->page->process_errors, acquire))
        return tl_fail(err, "%s raised %.*s", name, (int)sizeof node->page->last_exception, node->page->last_exception);
    for (size_t i = 0; i < node->outlet_count; i++)
        if (tl_load(&node->outlets[i].ring.header->refused, relaxed))
            return tl_fail(err, "a write to %s/%s was refused", name, node->spec->outputs.items[i].name);
    return 0;
}

int tl_stream_check_strictly(const struct tl_stream *stream, struct tl_error *err)
{
    const struct tl_graph *graph = &stream->graph;
    for (size_t i = 0; i < graph->plan->node_count; i++)
        if (check_node(graph->nodes[i], err) < 0)
            return -1;
    for (size_t i = 0; i < graph->plan->link_count; i++) {
        uint64_t dropped = tl_edge_count(graph->edges[i]).dropped;
        if (dropped && graph->plan->links[i].delivery != TL_NEWEST)
            return describe_drops(graph->edges[i], dropped, err);
    }
    return 0;
}
