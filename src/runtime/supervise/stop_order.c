// The order in which a stream's nodes end, and what they leave behind.
#include "runtime/control/programs.h"
#include "runtime/supervise/wiring.h"

// This long before it would be killed, a node stops without draining, so that a stuck source cannot cost a sink its
// `teardown`.
#define LEFT_FOR_TEARDOWN_NS TL_SECOND

void tl_stream_finish_readers(struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    bool has_source[TL_MAX_NODES] = {0}, may_get_more[TL_MAX_NODES] = {0};
    for (const struct tl_plan_link *link = graph->plan->links; link < graph->plan->links + graph->plan->link_count;
         link++) {
        has_source[link->target_node] = true;
        may_get_more[link->target_node] |= !tl_graph_has_finished_source(graph, link);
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
    for (size_t i = 0; i < node->output_count; i++) {
        TL_EACH(link, node->outputs[i].readers) {
            if (!link->target->has_followed || link->target->wants_restart)
                continue;
            // They start together, as in a load.
            node->has_tried_setup = link->target->has_tried_setup = stream->is_gate_open = false;
            TL_EACH_WORKER(worker, node)
                worker->has_tried_setup = false;
            TL_EACH_WORKER(worker, link->target)
                worker->has_tried_setup = false;
            stream->gate_closed_ns = tl_now_ns();
            tl_stream_restart_node(stream, link->target);
        }
    }
}

static bool is_active(const struct tl_node *node)
{
    return node->process && !node->is_done;
}

// Whether its reader, which is leaving, has to wait for more.
static bool may_bring_more(const struct tl_graph_link *link)
{
    return link->source && link->target->is_leaving && !link->is_withheld && is_active(link->source->node) &&
           link->source->node->is_started;
}

bool tl_stream_stop_leaving_nodes(struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    bool is_fed[TL_MAX_NODES] = {0}, have_gone = true;
    for (size_t i = 0; i < graph->plan->link_count; i++) {
        const struct tl_graph_link *link = graph->links[i];
        if (link->source && link->target->is_leaving && !link->is_withheld &&
            !tl_graph_link_outlasts_source(link, link->source))
            return false; // it is about to be cut or withheld, which marks the runtime dirty
        is_fed[link->spec->target_node] |= may_bring_more(link);
        have_gone &= !may_bring_more(link); // what another stream still writes has to be counted here
    }

    for (size_t i = 0; i < graph->plan->node_count; i++) {
        struct tl_node *node = graph->nodes[i];
        if (!node->is_leaving || !tl_node_has_processes(node))
            continue;
        have_gone = false;
        int64_t deadline = stream->leaving_since_ns + node->spec->grace_ns;
        bool is_late = tl_runtime_is_due(stream->runtime, deadline - LEFT_FOR_TEARDOWN_NS);
        if (is_late || !node->is_started || !is_fed[i])
            tl_node_end(node, is_late ? TL_TOLD_TO_STOP : TL_TOLD_TO_DRAIN);
        if (deadline > stream->runtime->now_ns)
            node->kill_ns = node->kill_ns ? TL_MIN(node->kill_ns, deadline) : deadline;
    }
    return have_gone;
}

// One that it waits for, or NULL. Accepts NULL.
static struct tl_node *awaited_source_of(const struct tl_node *node)
{
    const struct tl_graph *graph = node ? &node->stream->graph : NULL;
    for (size_t i = 0; graph && i < graph->plan->link_count; i++)
        if (graph->links[i]->target == node && may_bring_more(graph->links[i]))
            return graph->links[i]->source->node;
    return NULL;
}

// Among the nodes that leave, one that has been told to end or one that has not.
static struct tl_node *find_leaver(const struct tl_stream *stream, bool is_told)
{
    for (size_t i = 0; stream->leaving_since_ns && i < stream->graph.plan->node_count; i++) {
        struct tl_node *node = stream->graph.nodes[i];
        if (node->is_leaving && is_active(node) && (node->told != TL_TOLD_NOTHING) == is_told)
            return node;
    }
    return NULL;
}

void tl_streams_break_cycles(struct tl_runtime *runtime)
{
    TL_EACH(stream, runtime->streams)
        if (runtime->is_stopping && find_leaver(stream, true))
            return;
    TL_EACH(stream, runtime->streams) {
        struct tl_node *slow = find_leaver(stream, true) ? NULL : find_leaver(stream, false);
        // Going upstream at two speeds, the two meet on a cycle.
        struct tl_node *fast = awaited_source_of(slow);
        for (; fast && fast != slow; fast = awaited_source_of(awaited_source_of(fast)))
            slow = awaited_source_of(slow);
        if (fast) {
            fast->is_sealed = true;
            tl_runtime_mark_dirty(runtime);
            return;
        }
    }
}

static int describe_drops(const struct tl_graph_link *link, uint64_t dropped, struct tl_error *err)
{
    char source[TL_ADDRESS_SIZE];
    const struct tl_plan_node *target = link->target->spec;
    return tl_fail(err, "%s/%s dropped %ju of the %ju bags from %s", target->name,
                   target->inputs.items[link->spec->target_port].name, (uintmax_t)dropped,
                   (uintmax_t)tl_graph_link_count(link).sent, tl_address_format(&link->spec->source, source));
}

void tl_stream_log_losses(const struct tl_stream *stream)
{
    for (size_t i = 0; i < stream->graph.plan->link_count; i++) {
        struct tl_graph_link *link = stream->graph.links[i];
        struct tl_link_counts counts = tl_graph_link_count(link);
        struct tl_error text;
        uint64_t lost = tl_graph_link_hands_on_queue(link) ? counts.dropped : counts.sent - counts.received;
        bool is_taken_from_reader = !link->target->is_leaving && !link->successor;
        if (is_taken_from_reader && link->spec->delivery != TL_NEWEST)
            link->target->lost_with_links += counts.queued;
        if ((!link->target->is_leaving && !is_taken_from_reader) || lost <= link->logged_drops)
            continue;
        describe_drops(link, link->logged_drops = lost, &text);
        tl_node_log(link->target, link->spec->delivery == TL_NEWEST ? TL_DEBUG : TL_WARN, "%s", text.message);
    }
}

static int check_node(const struct tl_node *node, struct tl_error *err)
{
    const char *name = node->spec->name;
    if (node->failures)
        return tl_fail(err, "%s failed: %s", name, node->error_reason ? node->error_reason : "out of memory");
    uint64_t lost =
        node->lost_with_links + tl_load(&node->page->lost_with_replicas, relaxed) + tl_programs_count_dropped(node);
    if (lost)
        return tl_fail(err, "%s lost %ju bags: from programs, among its replicas, or on links that a reload removed",
                       name, (uintmax_t)lost);
    if (node->was_cut_short)
        return tl_fail(err, "%s was killed, as it did not end in time", name);
    if (tl_load(&node->page->process_errors, acquire))
        return tl_fail(err, "%s raised %.*s", name, (int)sizeof node->page->last_exception, node->page->last_exception);
    for (size_t i = 0; i < node->output_count; i++)
        if (tl_load(&node->outputs[i].ring.header->refused, relaxed))
            return tl_fail(err, "a write to %s/%s was refused", name, node->spec->outputs.items[i].name);
    return 0;
}

int tl_stream_check_strictly(const struct tl_stream *stream, struct tl_error *err)
{
    const struct tl_graph *graph = &stream->graph;
    for (size_t i = 0; i < graph->plan->node_count; i++) {
        for (const struct tl_node *replica = graph->nodes[i]->replicas; replica; replica = replica->next_replica)
            if (check_node(replica, err) < 0)
                return -1;
        if (check_node(graph->nodes[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < graph->plan->link_count; i++) {
        const struct tl_graph_link *link = graph->links[i];
        uint64_t dropped = tl_graph_link_count(link).dropped;
        char source[TL_ADDRESS_SIZE];
        if (link->spec->delivery == TL_NEWEST || dropped + link->uncounted_gaps <= link->excused_losses)
            continue;
        return dropped ? describe_drops(link, dropped, err)
                       : tl_fail(err, "%s may have lost bags from %s that cannot be counted", link->target->spec->name,
                                 tl_address_format(&link->spec->source, source));
    }
    return 0;
}

int tl_stream_check_result(const struct tl_stream *stream, struct tl_error *err)
{
    for (size_t i = 0; i < stream->graph.plan->node_count; i++) {
        const struct tl_node *node = stream->graph.nodes[i];
        if (node->has_repeated)
            return tl_fail(err, "%s failed partway and began its file again, so some of it was sent twice: %s",
                           node->spec->name, node->error_reason ? node->error_reason : "out of memory");
    }
    return 0;
}
