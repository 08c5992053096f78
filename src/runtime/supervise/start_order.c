// When a stream's nodes may start. Sources start last, across streams too, so that no reader misses their first bags.
#include "runtime/plan/load.h"

static bool is_at_gate(const struct tl_stream *stream)
{
    return stream->graph.nodes && !stream->is_gate_open && !stream->leaving_since_ns;
}

static bool may_wait(struct tl_stream *stream, int64_t patience_ns)
{
    return is_at_gate(stream) && !tl_runtime_is_due(stream->runtime, stream->gate_closed_ns + patience_ns);
}

static bool is_in_first_setup(struct tl_node *node)
{
    bool is_waiting = !node->has_tried_setup;
    TL_EACH_WORKER(worker, node)
    is_waiting |= !worker->has_tried_setup;
    return is_waiting;
}

#define SAYS_IT_WAITS_AFTER_NS (3 * TL_SECOND)

static void explain_long_wait(struct tl_stream *stream, struct tl_node *node)
{
    if (node->has_explained_wait || node->spec->setup_timeout_ns <= TL_SETUP_TIMEOUT_NS ||
        !tl_runtime_is_due(stream->runtime, stream->gate_closed_ns + SAYS_IT_WAITS_AFTER_NS))
        return;
    tl_node_log(node, TL_INFO, "still in `setup`: the nodes that have yet to start wait for it, up to %g s",
                (double)node->spec->setup_timeout_ns / 1e9);
    node->has_explained_wait = true;
}

// How long the stream's sources, and those that it reads, wait for it. 0 when it is ready.
static int64_t patience_for(struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    // A kept stream that is on its way back: the plan that was stored says what it will read.
    bool is_returning = !graph->nodes && graph->plan && !stream->failure && tl_loads_bring(stream->runtime, stream);
    int64_t patience_ns = 0;
    for (size_t i = 0; (is_returning || is_at_gate(stream)) && i < graph->plan->node_count; i++) {
        if (!is_returning && !is_in_first_setup(graph->nodes[i]))
            continue;
        patience_ns = TL_MAX(patience_ns, graph->plan->nodes[i].setup_timeout_ns);
        if (!is_returning)
            explain_long_wait(stream, graph->nodes[i]);
    }
    return is_returning || (patience_ns && may_wait(stream, patience_ns)) ? patience_ns : 0;
}

static void hold_back_sources(const struct tl_stream *reader)
{
    const struct tl_plan *plan = reader->graph.plan;
    for (const struct tl_plan_link *link = plan->links; link < plan->links + plan->link_count; link++) {
        bool is_near = tl_link_is_remote(link) && !tl_runtime_is_other_machine(reader->runtime, &link->source);
        struct tl_stream *source = is_near ? tl_stream_find(reader->runtime, link->source.stream, NULL) : NULL;
        if (source && source->patience_ns < reader->patience_ns && may_wait(source, reader->patience_ns)) {
            source->patience_ns = reader->patience_ns;
            hold_back_sources(source);
        }
    }
}

static void open_gate(struct tl_stream *stream)
{
    stream->is_gate_open = stream->holds_players = true;
    stream->began_ns = tl_now_ns();
    for (size_t i = 0; i < stream->graph.plan->node_count; i++) {
        const struct tl_plan_node *spec = &stream->graph.plan->nodes[i];
        if (is_in_first_setup(stream->graph.nodes[i]))
            tl_node_log(stream->graph.nodes[i], TL_WARN,
                        "still in `setup` after %g s, so the other nodes start without it%s",
                        (double)spec->setup_timeout_ns / 1e9,
                        spec->is_python ? ". Give it more time with @node(setup_timeout_s=...)" : "");
    }
}

void tl_streams_open_gates(struct tl_runtime *runtime)
{
    bool is_any_at_gate = false;
    TL_EACH(stream, runtime->streams)
        is_any_at_gate |= is_at_gate(stream);
    if (!is_any_at_gate)
        return;
    TL_EACH(stream, runtime->streams)
        stream->patience_ns = patience_for(stream);
    TL_EACH(stream, runtime->streams)
        if (stream->patience_ns)
            hold_back_sources(stream);
    TL_EACH(stream, runtime->streams)
        if (is_at_gate(stream) && !stream->patience_ns)
            open_gate(stream);
}

static struct tl_node *find_unready_reader(struct tl_node *node, uint64_t search)
{
    node->last_search = search;
    for (size_t i = 0; i < node->output_count; i++) {
        TL_EACH(link, node->outputs[i].readers) {
            struct tl_node *reader = link->target;
            if (!reader->stream || reader->is_leaving || reader->last_search == search)
                continue;
            if (is_in_first_setup(reader) || (reader = find_unready_reader(reader, search)))
                return reader;
        }
    }
    return NULL;
}

void tl_stream_release_players(struct tl_stream *stream)
{
    if (!stream->holds_players || !stream->is_gate_open)
        return;
    uint64_t search = ++stream->runtime->serial;
    for (size_t i = 0; i < stream->graph.plan->node_count; i++) {
        struct tl_node *node = stream->graph.nodes[i];
        const struct tl_node *reader =
            node->spec->plays_file && !node->is_started ? find_unready_reader(node, search) : NULL;
        if (!reader)
            continue;
        if (!node->has_explained_wait)
            tl_node_log(node, TL_INFO, "waits to play until %s/%s has been set up", reader->stream->name,
                        reader->spec->name);
        node->has_explained_wait = true;
        return;
    }
    stream->holds_players = false;
    stream->began_ns = tl_now_ns();
}
