#include "runtime/control/report.h"

#include <string.h>
#include <unistd.h>

#include "base/heap.h"
#include "runtime/control/programs.h"
#include "runtime/inspect/usage.h"
#include "runtime/plan/load.h"
#include "runtime/remote/bridge.h"
#include "runtime/supervise/wiring.h"
#include "wire/json.h"
#include "wire/secrets_json.h"
#include "wire/words.h"

// One look at a stream. Each link is counted once, so that its numbers and its node's agree.
struct snapshot {
    const struct tl_stream *stream;
    const struct tl_plan *plan;
    struct tl_link_counts *counts;
    int64_t now_ns;
};

// Counters live where a node can scribble, and JSON's integers are signed.
static json_t *count(uint64_t number)
{
    return json_integer((json_int_t)(number & INT64_MAX));
}

static json_t *report_percentiles(struct tl_percentiles times)
{
    return json_pack("{sIsIsI}", "p50", (json_int_t)times.p50, "p99", (json_int_t)times.p99, "max",
                     (json_int_t)times.max);
}

static json_t *report_ports(const struct tl_plan_ports *ports, bool are_inputs)
{
    json_t *list = json_array();
    for (const struct tl_plan_port *port = ports->items; port < ports->items + ports->count; port++)
        json_array_append_new(list, json_pack("{ssss*ss*}", "name", port->name, "delivery_profile",
                                              are_inputs ? tl_delivery_names[port->delivery] : NULL, "description",
                                              port->description[0] ? port->description : NULL));
    return list;
}

// Of a node's process, or of all its replicas together. Accepts NULL.
static json_t *report_calls(struct tl_node *node, int64_t now_ns)
{
    const struct tl_histogram *times[TL_MAX_REPLICAS];
    size_t workers = 0;
    uint64_t lost = 0, held = 0, calls = 0, errors = 0, missed = 0;
    int64_t longest_ns = -1;
    for (const struct tl_node *worker = node && node->replicas ? node->replicas : node; worker;
         worker = worker == node ? NULL : worker->next_replica) {
        const struct tl_node_page *page = worker->page;
        int64_t began = tl_load(&page->call_started_ns, relaxed);
        times[workers++] = &page->process_time;
        lost += tl_load(&page->lost_at_source, relaxed);
        held += tl_load(&page->frames_held, relaxed);
        calls += tl_load(&page->process_calls, relaxed);
        errors += tl_load(&page->process_errors, relaxed);
        missed += tl_load(&page->missed_ticks, relaxed);
        longest_ns = began > 0 ? TL_MAX(longest_ns, TL_MAX(now_ns - began, 0)) : longest_ns;
    }
    struct tl_resources usage = node ? tl_usage_read(node) : (struct tl_resources){0};
    return json_pack("{sososososososososo}", "cpu_time_ns", count(usage.cpu_ns), "memory_bytes",
                     count(usage.memory_bytes), "lost_at_source", count(lost), "frames_held", count(held),
                     "process_calls", count(calls), "process_errors", count(errors), "missed_ticks", count(missed),
                     "process_time_ns", report_percentiles(tl_histograms_read(times, workers, now_ns)),
                     "current_call_ns", longest_ns < 0 ? json_null() : json_integer(longest_ns));
}

static uint64_t count_refused(const struct tl_node *node, size_t port)
{
    uint64_t refused = tl_load(&node->outputs[port].ring.header->refused, relaxed);
    for (const struct tl_node *replica = node->replicas; replica; replica = replica->next_replica)
        refused += tl_load(&replica->outputs[port].ring.header->refused, relaxed);
    return refused;
}

static json_t *report_metrics(const struct snapshot *snapshot, size_t index, struct tl_node *node)
{
    const struct tl_plan_ports *outputs = &snapshot->plan->nodes[index].outputs;
    json_t *dropped = json_object(), *refused = json_object(), *sent = json_object();
    uint64_t total = 0;
    for (size_t i = 0; i < snapshot->plan->link_count; i++) {
        if (snapshot->plan->links[i].target_node != index)
            continue;
        total += snapshot->counts[i].dropped;
        json_object_set_new(dropped, snapshot->plan->links[i].id, count(snapshot->counts[i].dropped));
    }
    for (size_t i = 0; i < outputs->count; i++) {
        const struct tl_ring *ring = node ? &node->outputs[i].ring : NULL;
        json_object_set_new(refused, outputs->items[i].name, count(node ? count_refused(node, i) : 0));
        json_object_set_new(sent, outputs->items[i].name,
                            count(ring ? tl_ring_head(ring) - node->outputs[i].head_at_load : 0));
    }
    json_t *metrics = json_pack("{sosososo}", "frames_dropped", count(total), "dropped_bags_by_link", dropped,
                                "refused_bags_by_output_port", refused, "sent_bags_by_output_port", sent);
    if (node && node->is_fed_by_programs)
        json_object_set_new(metrics, "dropped_from_programs", count(tl_programs_count_dropped(node)));
    if (node && node->replicas) {
        uint64_t lost = tl_load(&node->page->lost_with_replicas, relaxed);
        TL_EACH_WORKER(replica, node)
            lost += tl_load(&replica->page->lost_with_replicas, relaxed);
        json_object_set_new(metrics, "lost_with_replicas", count(lost));
    }
    if (json_object_update_new(metrics, report_calls(node, snapshot->now_ns)) == 0)
        return metrics;
    json_decref(metrics);
    return NULL;
}

static json_t *report_last_exception(const struct tl_node *node)
{
    const struct tl_node *latest = node->replicas ? node->replicas : node;
    for (const struct tl_node *other = node->replicas; other; other = other->next_replica)
        if (tl_load(&other->page->last_error_ns, relaxed) > tl_load(&latest->page->last_error_ns, relaxed))
            latest = other;
    char text[sizeof node->page->last_exception + 1] = {0};
    memcpy(text, latest->page->last_exception, sizeof text - 1);
    return text[0] ? tl_stream_show(node->stream, text) : NULL;
}

// Takes `metrics`. `node` may be NULL.
static json_t *report_process(struct tl_node *node, enum tl_state state, json_t *metrics)
{
    static const char *const states[] = {
        [TL_PENDING] = "Pending", [TL_RUNNING] = "Running", [TL_STOPPED] = "Stopped", [TL_FAILED] = "Error"};
    json_t *reason =
        node && state == TL_FAILED && node->error_reason ? tl_stream_show(node->stream, node->error_reason) : NULL;
    uint64_t restarts = node && node->launches ? node->launches - 1 : 0;
    for (const struct tl_node *replica = node ? node->replicas : NULL; replica; replica = replica->next_replica)
        restarts += replica->launches ? replica->launches - 1 : 0;
    const struct tl_node *paused = node ? tl_node_at_breakpoint(node) : NULL;
    return json_pack("{ssso*sO*so?soso*so}", "state", states[state], "error_reason", reason, "breakpoint",
                     paused ? paused->breakpoint : NULL, "pid",
                     node && node->process ? json_integer(node->process->pid) : NULL, "restarts", count(restarts),
                     "last_exception", node ? report_last_exception(node) : NULL, "metrics", metrics);
}

static json_t *report_components(const struct snapshot *snapshot, size_t index)
{
    const struct tl_stream *stream = snapshot->stream;
    struct tl_node *node = stream->graph.nodes ? stream->graph.nodes[index] : NULL;
    enum tl_state state = node ? node->state : tl_loads_bring(stream->runtime, stream) ? TL_PENDING : TL_STOPPED;
    json_t *components = report_process(node, state, report_metrics(snapshot, index, node));
    if (!node || !node->replicas)
        return components;
    json_t *replicas = json_array();
    TL_EACH_WORKER(replica, node)
        json_array_append_new(replicas,
                              report_process(replica, replica->state, report_calls(replica, snapshot->now_ns)));
    json_object_set_new(components, "replicas", replicas);
    return components;
}

static json_t *report_node(const struct snapshot *snapshot, size_t index)
{
    const struct tl_plan_node *spec = &snapshot->plan->nodes[index];
    const json_t *config = json_object_get(spec->json, "config");
    const char *description = tl_json_get_text(spec->json, "description", "");
    int64_t interval_ns = tl_json_get_int(spec->json, "interval_ns", 0);
    json_t *interval = !interval_ns && spec->execution != TL_CONTINUOUS ? NULL
                       : interval_ns % TL_MILLISECOND ? json_real((double)interval_ns / TL_MILLISECOND)
                                                      : json_integer(interval_ns / TL_MILLISECOND);
    return json_pack("{ssssssss*ssso*sos{soso}so}", "id", spec->id, "name", spec->name, "type", spec->type,
                     "description", description[0] ? description : NULL, "execution",
                     tl_execution_names[spec->execution], "interval_ms", interval, "config",
                     config ? tl_secrets_hide_config(config) : json_object(), "ports", "inputs",
                     report_ports(&spec->inputs, true), "outputs", report_ports(&spec->outputs, false), "components",
                     report_components(snapshot, index));
}

static void add_link_state(json_t *json, const struct tl_graph_link *link, const struct tl_node *source)
{
    const struct tl_node *target = link->target;
    const struct tl_node *failed = source && source->state == TL_FAILED ? source
                                   : target->state == TL_FAILED         ? target
                                                                        : NULL;
    // A link that was cut for a stop or a reload is on its way out, and so no longer wired.
    bool is_wired = link->source && source && source->state != TL_PENDING && target->state != TL_PENDING;
    const struct tl_address *from = &link->spec->source;
    bool has_failed_remotely = from->machine[0] && tl_imports_has_failed(target->runtime->bridge, from);
    const char *state = failed || has_failed_remotely ? "error"
                        : link->awaiting              ? "awaiting_remote"
                        : is_wired                    ? "wired"
                                                      : "pending";
    json_object_set_new(json, "state", json_string(state));
    if (failed) {
        struct tl_error text;
        bool is_elsewhere = failed->stream != target->stream;
        tl_fail(&text, "%s%s%s failed: %s", is_elsewhere ? failed->stream->name : "", is_elsewhere ? "/" : "",
                failed->spec->name, failed->error_reason ? failed->error_reason : "out of memory");
        json_object_set_new(json, "error_reason", tl_stream_show(failed->stream, text.message));
    } else if (has_failed_remotely) {
        json_object_set_new(json, "error_reason",
                            json_sprintf("%s/%s/%s failed: `tatolab graph` on %s says why", from->machine, from->stream,
                                         from->node, from->machine));
    } else if (link->awaiting) {
        json_object_set_new(json, "awaiting_remote_reason", tl_json_text(link->awaiting));
        json_object_set_new(json, "awaiting_remote_code", json_string(tl_error_code_name(link->awaiting_code)));
    }
}

json_t *tl_report_link_metrics(const struct tl_graph_link *link, const struct tl_link_counts *counts, int64_t now_ns)
{
    const struct tl_ring *ring = link ? link->shared.ring : NULL;
    json_t *age = NULL;
    if (ring && tl_ring_head(ring) != link->shared.wiring.start) {
        int64_t written = tl_load(&tl_ring_entry(ring, tl_ring_head(ring) - 1)->written_ns, relaxed);
        age = json_integer(written > 0 ? TL_MAX(now_ns - written, 0) : 0);
    }
    json_t *capture_age = NULL;
    if (link && counts->received)
        capture_age = json_integer(tl_load(&link->shared.page->capture_age_ns, relaxed));
    return json_pack(
        "{sosososo so? so? so}", "sent", count(counts->sent), "received", count(counts->received), "dropped",
        count(counts->dropped), "queued", count(counts->queued), "last_sent_age_ns", age, "capture_age_ns", capture_age,
        "latency_ns",
        report_percentiles(link ? tl_histogram_read(&link->shared.page->latency, now_ns) : (struct tl_percentiles){0}));
}

static json_t *report_link(const struct snapshot *snapshot, size_t index)
{
    const struct tl_stream *stream = snapshot->stream;
    const struct tl_plan_link *spec = &snapshot->plan->links[index];
    const struct tl_plan_node *target = &snapshot->plan->nodes[spec->target_node];
    const struct tl_graph_link *link = stream->graph.links ? stream->graph.links[index] : NULL;
    const struct tl_node *source = link && link->source ? link->source->node : NULL;
    if (link && !tl_link_is_remote(spec))
        source = stream->graph.nodes[spec->source_node];

    struct tl_address found = spec->source, *from = &found;
    bool is_other_machine = tl_runtime_is_other_machine(stream->runtime, from);
    if (source && source->stream && tl_link_is_remote(spec))
        tl_wiring_name_output(link->source, &found);
    json_t *json = json_pack("{ss s{ss*ss*ssss} s{ssss} sssI}", "id", spec->id, "source", "machine",
                             is_other_machine ? from->machine : NULL, "stream", from->stream[0] ? from->stream : NULL,
                             "node", from->node, "port", from->port, "target", "node", target->name, "port",
                             target->inputs.items[spec->target_port].name, "delivery_profile",
                             tl_delivery_names[spec->delivery], "capacity", (json_int_t)spec->capacity);
    if (link)
        add_link_state(json, link, source);
    else
        json_object_set_new(json, "state", json_string("pending"));
    json_object_set_new(json, "metrics", tl_report_link_metrics(link, &snapshot->counts[index], snapshot->now_ns));
    if (is_other_machine)
        json_object_set_new(json, "network",
                            tl_imports_report(stream->runtime->bridge, from, snapshot->counts[index].lost,
                                              link ? link->uncounted_gaps : 0));
    return json;
}

// Links to and from outside programs, each of which stands at its end as {"program": pid}.
static json_t *report_outside_links(const struct tl_stream *stream, int64_t now_ns)
{
    json_t *links = json_array();
    TL_EACH(program, stream->runtime->programs) {
        const struct tl_graph_link *link = program->link;
        const struct tl_plan_link *spec = &program->link_spec;
        bool sends = program->role == TL_SENDS;
        if (!link || (sends ? link->target->stream != stream : strcmp(spec->source.stream, stream->name) != 0))
            continue;
        struct tl_link_counts counts = tl_graph_link_count(link);
        json_array_append_new(links,
                              json_pack("{ss s{sI} s{ssss} sssI ssso}", "id", spec->id, sends ? "source" : "target",
                                        "program", (json_int_t)program->pid, sends ? "target" : "source", "node",
                                        sends ? link->target->spec->name : spec->source.node, "port", spec->source.port,
                                        "delivery_profile", tl_delivery_names[spec->delivery], "capacity",
                                        (json_int_t)spec->capacity, "state", link->source ? "wired" : "pending",
                                        "metrics", tl_report_link_metrics(link, &counts, now_ns)));
    }
    return links;
}

static void add_exposed(json_t *list, const struct tl_stream *stream, const struct tl_plan_node *node)
{
    for (size_t i = 0; i < node->outputs.count; i++) {
        enum tl_exposure level = tl_wiring_exposure(stream, node, i);
        if (level != TL_INTERNAL)
            json_array_append_new(list, json_pack("{ssssss}", "node", node->name, "port", node->outputs.items[i].name,
                                                  "level", tl_exposure_names[level]));
    }
}

static json_t *report_log(const struct tl_journal *journal)
{
    return json_pack("{soso*}", "records_lost", count(journal ? journal->lost : 0), "error",
                     journal && journal->write_error ? tl_json_text(journal->write_error) : NULL);
}

json_t *tl_report_graph(const struct tl_stream *stream)
{
    static const struct tl_plan nothing;
    const struct tl_plan *plan = stream->graph.plan ? stream->graph.plan : &nothing;
    TL_AUTO_FREE struct tl_link_counts *counts = tl_calloc(plan->link_count + 1, sizeof *counts);
    if (!counts)
        return NULL;
    for (size_t i = 0; stream->graph.links && i < plan->link_count; i++)
        counts[i] = tl_graph_link_count(stream->graph.links[i]);

    struct snapshot snapshot = {stream, plan, counts, tl_now_ns()};
    json_t *nodes = json_array(), *links = json_array(), *exposed = json_array();
    for (size_t i = 0; i < plan->node_count; i++) {
        json_array_append_new(nodes, report_node(&snapshot, i));
        add_exposed(exposed, stream, &plan->nodes[i]);
    }
    for (size_t i = 0; i < plan->link_count; i++)
        json_array_append_new(links, report_link(&snapshot, i));
    return json_pack("{sssssososososo so*}", "stream", stream->name, "machine", stream->runtime->machine, "nodes",
                     nodes, "links", links, "outside_links", report_outside_links(stream, snapshot.now_ns), "exposed",
                     exposed, "log", report_log(stream->journal), "refused_save",
                     stream->refused_load && tl_stream_is_live(stream) ? tl_json_text(stream->refused_load) : NULL);
}

json_t *tl_report_machine(const struct tl_runtime *runtime)
{
    json_t *graphs = json_array();
    TL_EACH(stream, runtime->streams)
        json_array_append_new(graphs, tl_report_graph(stream));
    return json_pack("{ssso}", "machine", runtime->machine, "streams", graphs);
}

static const char *state_of(const struct tl_stream *stream)
{
    if (stream->mode != TL_MODE_KEPT)
        return "attached";
    if (tl_stream_is_live(stream) || (tl_loads_bring(stream->runtime, stream) && !stream->failure))
        return "kept";
    return stream->failure ? "failed" : "stopped";
}

json_t *tl_report_streams(const struct tl_runtime *runtime)
{
    json_t *rows = json_array();
    TL_EACH(stream, runtime->streams) {
        const struct tl_graph *graph = &stream->graph;
        const char *state = state_of(stream);
        json_array_append_new(rows,
                              json_pack("{ssssso?ss?so?so*}", "name", stream->name, "state", state, "node_count",
                                        graph->nodes ? count(graph->plan->node_count) : NULL, "project_directory",
                                        tl_json_get_text(graph->recipe, "project", NULL), "failed_because",
                                        strcmp(state, "failed") == 0 ? tl_stream_show(stream, stream->failure) : NULL,
                                        "not_stored_because",
                                        stream->unstored_because ? tl_json_text(stream->unstored_because) : NULL));
    }
    return json_pack("{s{sssiss}so}", "runtime", "id", runtime->id, "pid", (int)getpid(), "version", TL_VERSION,
                     "streams", rows);
}
