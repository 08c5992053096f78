// When a stream's nodes may start. Sources start last, across streams too, so that no reader misses their first bags.
#include "runtime/plan/load.h"

static bool is_at_gate(const struct tl_stream *stream)
{
    return stream->graph.nodes && !stream->is_gate_open && !stream->leaving_since_ns;
}

static bool may_wait(struct tl_stream *stream)
{
    return is_at_gate(stream) && !tl_runtime_is_due(stream->runtime, stream->gate_ns);
}

static bool is_preparing(struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    // A kept stream that is on its way back: the plan that was stored says what it will read.
    if (!graph->nodes)
        return graph->plan && !stream->failure && tl_loads_concern(stream->runtime, stream);
    for (size_t i = 0; is_at_gate(stream) && i < graph->plan->node_count; i++)
        if (!graph->nodes[i]->has_tried_setup)
            return may_wait(stream);
    return false;
}

static void hold_back_sources(const struct tl_stream *reader)
{
    const struct tl_plan *plan = reader->graph.plan;
    for (const struct tl_plan_link *link = plan->links; link < plan->links + plan->link_count; link++) {
        bool is_near = tl_link_is_remote(link) && !tl_runtime_is_other_machine(reader->runtime, &link->source);
        struct tl_stream *source = is_near ? tl_stream_find(reader->runtime, link->source.stream, NULL) : NULL;
        if (source && !source->is_preparing && may_wait(source)) {
            source->is_preparing = true;
            hold_back_sources(source);
        }
    }
}

static void open_gate(struct tl_stream *stream)
{
    stream->is_gate_open = true;
    stream->began_ns = tl_now_ns();
    for (size_t i = 0; i < stream->graph.plan->node_count; i++)
        if (!stream->graph.nodes[i]->has_tried_setup)
            tl_node_log(stream->graph.nodes[i], TL_WARN,
                        "still in `setup` after 10 s, so the other nodes start without it");
}

void tl_streams_open_gates(struct tl_runtime *runtime)
{
    bool is_any_at_gate = false;
    TL_EACH(stream, runtime->streams)
        is_any_at_gate |= is_at_gate(stream);
    if (!is_any_at_gate)
        return;
    TL_EACH(stream, runtime->streams)
        stream->is_preparing = is_preparing(stream);
    TL_EACH(stream, runtime->streams)
        if (stream->is_preparing)
            hold_back_sources(stream);
    TL_EACH(stream, runtime->streams)
        if (is_at_gate(stream) && !stream->is_preparing)
            open_gate(stream);
}
