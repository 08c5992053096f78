#include "runtime/inspect/history.h"

#include "runtime/inspect/usage.h"
#include "runtime/supervise/wiring.h"

// A library's timer thread uses less than this in a second, and keeps no one awake.
#define IDLE_CPU_US 10000

static uint64_t take_peak(struct tl_histogram *histogram)
{
    // A look first, so that an idle page stays clean.
    int64_t peak_ns = tl_load(&histogram->peak, relaxed) ? atomic_exchange(&histogram->peak, 0) : 0;
    return (uint64_t)TL_MAX(peak_ns, 0);
}

static void read_worker(const struct tl_node *worker, uint64_t readings[TL_HISTORY_COLUMNS])
{
    struct tl_node_page *page = worker->page;
    int64_t began_ns = tl_load(&page->call_started_ns, relaxed), now_ns = tl_now_ns();
    uint64_t under_way_ns = began_ns > 0 && began_ns < now_ns ? (uint64_t)(now_ns - began_ns) : 0;
    uint64_t ended_ns = take_peak(&page->process_time);
    readings[TL_LONGEST_CALL] = TL_MAX(readings[TL_LONGEST_CALL], TL_MAX(ended_ns, under_way_ns));
    readings[TL_FRAMES_HELD] += tl_load(&page->frames_held, relaxed);
    readings[TL_CALLS] += tl_load(&page->process_calls, relaxed);
    readings[TL_ERRORS] += tl_load(&page->process_errors, relaxed);
    readings[TL_BUSY] += tl_load(&page->process_time.total, relaxed) + under_way_ns;
    readings[TL_BLOCKED] += tl_load(&page->blocked_ns, relaxed);
    readings[TL_MISSED_TICKS] += tl_load(&page->missed_ticks, relaxed);
    readings[TL_FAILURES] += worker->dispatcher ? worker->failures : 0;
    readings[TL_LOGGED_WARNINGS] += worker->logged_warnings;
    readings[TL_LOGGED_ERRORS] += worker->logged_errors;
}

// Returns whether it did anything, as the next two do.
static bool sample_node(struct tl_node *node, uint32_t second)
{
    struct tl_resources usage = tl_usage_read(node);
    uint64_t readings[TL_HISTORY_COLUMNS] = {[TL_CPU] = usage.cpu_ns,
                                             [TL_CPU_WAIT] = usage.cpu_wait_ns,
                                             [TL_MEMORY] = usage.memory_bytes,
                                             [TL_PRIVATE_MEMORY] = usage.private_bytes,
                                             [TL_FAILURES] = node->failures};
    TL_EACH_WORKER(worker, node)
        read_worker(worker, readings);
    // When in the rest it used this CPU is not known, and it would all show as one second's.
    if (node->runtime->history.has_rested) {
        node->series.counted[TL_CPU] = usage.cpu_ns;
        node->series.counted[TL_CPU_WAIT] = usage.cpu_wait_ns;
    }
    struct tl_history_row change = tl_series_add(&node->series, tl_node_columns, readings, second);
    return change.values[TL_LONGEST_CALL] || change.values[TL_CPU] > IDLE_CPU_US;
}

static bool sample_link(struct tl_graph_link *link, uint32_t second)
{
    struct tl_link_counts counts = tl_graph_link_count(link);
    uint64_t readings[TL_HISTORY_COLUMNS] = {[TL_SENT] = counts.sent,
                                             [TL_DROPPED] = counts.dropped,
                                             [TL_QUEUED] = counts.queued,
                                             [TL_LATENCY] = take_peak(&link->shared.page->latency),
                                             [TL_RECEIVED] = counts.received};
    struct tl_history_row change = tl_series_add(&link->series, tl_link_columns, readings, second);
    return change.values[TL_SENT] || change.values[TL_RECEIVED];
}

static bool sample_stream(const struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    const struct tl_history *history = &stream->runtime->history;
    uint32_t second = (uint32_t)((history->due_ns ? history->due_ns - 1 : tl_now_ns()) / TL_SECOND);
    bool is_active = false;
    for (size_t i = 0; graph->nodes && i < graph->plan->node_count; i++)
        is_active |= sample_node(graph->nodes[i], second);
    for (size_t i = 0; graph->links && i < graph->plan->link_count; i++)
        is_active |= sample_link(graph->links[i], second);
    return is_active;
}

static void sample_all(struct tl_runtime *runtime)
{
    TL_EACH(stream, runtime->streams)
        runtime->history.was_active |= sample_stream(stream);
}

static void ask_for_notice(struct tl_node_page *page)
{
    tl_store(&page->wants_notice, 1, relaxed);
    atomic_fetch_add(&page->messages_sent, 1);
}

static void ask_all_for_notice(const struct tl_runtime *runtime)
{
    TL_EACH(stream, runtime->streams)
        for (size_t i = 0; stream->graph.nodes && i < stream->graph.plan->node_count; i++)
            TL_EACH_WORKER(worker, stream->graph.nodes[i])
                ask_for_notice(worker->page);
}

static void plan_sample(struct tl_history *history)
{
    history->due_ns = (tl_now_ns() / TL_SECOND + 1) * TL_SECOND;
}

void tl_history_resume(struct tl_runtime *runtime)
{
    struct tl_history *history = &runtime->history;
    if (!history->due_ns) {
        sample_all(runtime);
        plan_sample(history);
        tl_runtime_mark_dirty(runtime);
    }
    history->has_rested = false;
    history->was_active = true;
}

void tl_history_reconcile(struct tl_runtime *runtime)
{
    struct tl_history *history = &runtime->history;
    if (!history->due_ns || !tl_runtime_is_due(runtime, history->due_ns))
        return;
    sample_all(runtime);
    // The second look finds a call that began just before its node was asked.
    if (!history->was_active) {
        ask_all_for_notice(runtime);
        sample_all(runtime);
    }
    if (!history->was_active) {
        *history = (struct tl_history){.has_rested = true};
        return;
    }
    history->was_active = false;
    plan_sample(history);
    tl_runtime_is_due(runtime, history->due_ns);
}

void tl_history_hand_over(struct tl_stream *stream)
{
    const struct tl_graph *old = &stream->graph, *new = &stream->upcoming;
    sample_stream(stream);
    for (size_t i = 0; old->nodes && i < old->plan->node_count; i++) {
        int index = old->nodes[i]->is_leaving ? tl_plan_find_node(new->plan, old->plan->nodes[i].name, NULL) : -1;
        if (index >= 0)
            tl_series_hand_over(&old->nodes[i]->series, &new->nodes[index]->series);
    }
}

static json_t *report_stream(const struct tl_stream *stream, uint32_t since, struct tl_buffer *rows)
{
    const struct tl_graph *graph = &stream->graph;
    json_auto_t *nodes = json_array(), *links = json_array();
    bool has_failed = false;
    for (size_t i = 0; i < graph->plan->node_count; i++)
        has_failed |=
            json_array_append_new(nodes, json_pack("{sssi}", "name", graph->plan->nodes[i].name, "rows",
                                                   (int)tl_series_copy(&graph->nodes[i]->series, since, rows))) < 0;
    for (size_t i = 0; i < graph->plan->link_count; i++) {
        char source[TL_ADDRESS_SIZE];
        const struct tl_plan_link *spec = &graph->plan->links[i];
        const struct tl_plan_node *target = &graph->plan->nodes[spec->target_node];
        has_failed |=
            json_array_append_new(links, json_pack("{ssssss++si}", "id", spec->id, "source",
                                                   tl_address_format(&spec->source, source), "target", target->name,
                                                   "/", target->inputs.items[spec->target_port].name, "rows",
                                                   (int)tl_series_copy(&graph->links[i]->series, since, rows))) < 0;
    }
    return has_failed ? NULL : json_pack("{sssOsO}", "stream", stream->name, "nodes", nodes, "links", links);
}

json_t *tl_history_report(struct tl_runtime *runtime, const struct tl_stream *stream, int64_t since_ns,
                          struct tl_buffer *rows)
{
    int64_t now_ns = tl_now_ns(), oldest = now_ns / TL_SECOND - TL_HISTORY_SECONDS + 1;
    uint32_t since = (uint32_t)TL_MAX(TL_MAX(oldest, since_ns / TL_SECOND), 0);
    json_auto_t *streams = json_array();
    sample_all(runtime);
    TL_EACH(each, runtime->streams)
        if (each->graph.nodes && (!stream || each == stream) &&
            json_array_append_new(streams, report_stream(each, since, rows)) < 0)
            return NULL;
    return rows->failed ? NULL : json_pack("{sIsO}", "now_ns", (json_int_t)now_ns, "streams", streams);
}
