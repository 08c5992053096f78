#include "web/metrics.h"

#include <string.h>

#include <tatolab/clock.h>

#include "base/util.h"
#include "wire/json.h"

// What a family has series for.
enum scope {
    STREAM,
    GRAPH,
    NODE,
    LINK,
    SCOPES
};

// What lies at the family's path, and so which series it becomes.
enum shape {
    NUMBER,         // one, or none for null
    NUMBER_OR_ZERO, // one
    BY_PORT,        // one for each member
    PERCENTILES,    // three
    STATE,          // one for each of `states`, of which one is 1
    INFO,           // one that is 1, labelled with the text
};

// The name gives the rest, by Prometheus's rules: `_total` is a counter, and `_seconds` is made from nanoseconds.
struct family {
    const char *name;
    enum scope scope;
    enum shape shape;
    const char *path;
    const char *help;
    const char *states[5];
    bool is_summed; // equal series are added up, as counts of bags are; else the larger is kept
};

// Dashboards and alerts are written against these names and labels, so none may change.
// clang-format off
static const struct family families[] = {
    {"stream_state", STREAM, STATE, "state",
     "1 for the state that the stream is in.", {"attached", "kept", "stopped", "failed"}},
    {"stream_lost_log_records_total", GRAPH, NUMBER, "log.records_lost",
     "Log records that could not be written."},

    {"node_state", NODE, STATE, "components.state",
     "1 for the state that the node is in.", {"Pending", "Running", "Stopped", "Error"}},
    {"node_restarts_total", NODE, NUMBER, "components.restarts",
     "Times that the node's process was started again."},
    {"node_process_calls_total", NODE, NUMBER, "components.metrics.process_calls",
     "Calls of the node's process hook."},
    {"node_process_errors_total", NODE, NUMBER, "components.metrics.process_errors",
     "Calls of the node's process hook that raised."},
    {"node_process_time_seconds", NODE, PERCENTILES, "components.metrics.process_time_ns",
     "How long a call took, over about the last 10 s."},
    {"node_current_call_seconds", NODE, NUMBER_OR_ZERO, "components.metrics.current_call_ns",
     "How long the call that is under way has taken; 0 between calls."},
    {"node_cpu_seconds_total", NODE, NUMBER, "components.metrics.cpu_time_ns",
     "CPU time that the node's processes have used."},
    {"node_memory_bytes", NODE, NUMBER, "components.metrics.memory_bytes",
     "Resident memory of the node's processes."},
    {"node_frames_held", NODE, NUMBER, "components.metrics.frames_held",
     "Frames that the node is keeping valid."},
    {"node_lost_at_source_total", NODE, NUMBER, "components.metrics.lost_at_source",
     "What a device or the network lost before the node had it."},
    {"node_missed_ticks_total", NODE, NUMBER, "components.metrics.missed_ticks",
     "Ticks that a continuous node skipped."},
    {"node_lost_with_replicas_total", NODE, NUMBER, "components.metrics.lost_with_replicas",
     "Bags and results that were lost among the node's replicas."},
    {"node_dropped_from_programs_total", NODE, NUMBER, "components.metrics.dropped_from_programs",
     "Bags from outside programs that the node will never read."},

    {"output_sent_bags_total", NODE, BY_PORT, "components.metrics.sent_bags_by_output_port",
     "Writes to the output that went out.", .is_summed = true},
    {"output_refused_bags_total", NODE, BY_PORT, "components.metrics.refused_bags_by_output_port",
     "Writes to the output that were refused.", .is_summed = true},

    {"link_info", LINK, INFO, "delivery_profile",
     "Always 1, with the link's delivery profile."},
    {"link_state", LINK, STATE, "state",
     "1 for the state that the link is in.", {"pending", "wired", "awaiting_remote", "error"}},
    {"link_sent_bags_total", LINK, NUMBER, "metrics.sent",
     "Bags offered to the reader: those received, dropped and queued.", .is_summed = true},
    {"link_received_bags_total", LINK, NUMBER, "metrics.received",
     "Bags that the reader has read.", .is_summed = true},
    {"link_dropped_bags_total", LINK, NUMBER, "metrics.dropped",
     "Bags that the reader will never read.", .is_summed = true},
    {"link_queued_bags", LINK, NUMBER, "metrics.queued",
     "Bags that wait for the reader.", .is_summed = true},
    {"link_capacity_bags", LINK, NUMBER, "capacity",
     "Bags that may wait for the reader.", .is_summed = true},
    {"link_latency_seconds", LINK, PERCENTILES, "metrics.latency_ns",
     "From write to read, over about the last 10 s."},
    {"link_capture_age_seconds", LINK, NUMBER, "metrics.capture_age_ns",
     "From the timestamp of the last bag read to that read."},
    {"link_last_sent_age_seconds", LINK, NUMBER, "metrics.last_sent_age_ns",
     "How long ago the last bag was written."},
    {"link_network_lost_bags_total", LINK, NUMBER, "network.lost",
     "Of the dropped bags, those lost on the way from another machine.", .is_summed = true},
    {"link_network_uncounted_gaps_total", LINK, NUMBER, "network.uncounted_gaps",
     "Times that an unknown number of bags from another machine may have been lost."},
    {"link_network_received_bytes_total", LINK, NUMBER, "network.bytes",
     "What has come from another machine for the link's source, which its readers here share."},
    {"link_network_round_trip_seconds", LINK, NUMBER, "network.round_trip_ns",
     "To the source's machine and back."},
    {"link_clock_offset_seconds", LINK, NUMBER, "network.clock_offset_ns",
     "What is added to a time of the source's machine to put it on this one's clock."},
};
// clang-format on

// A label, and the path of its value in a subject. One with no value is left out.
struct label {
    const char *name;
    const char *path;
};

// These follow `stream`. A link belongs to its reader, so its `node` is the one that a node's series have.
static const struct label labels_of[SCOPES][7] = {
    [NODE] = {{"node", "name"}},
    [LINK] = {{"node", "target.node"},
              {"port", "target.port"},
              {"source_machine", "source.machine"},
              {"source_stream", "source.stream"},
              {"source_node", "source.node"},
              {"source_port", "source.port"}},
};

// One family's series, while they are gathered.
struct series {
    const struct family *family;
    json_t *values;          // by their labels, as those are printed
    struct tl_buffer labels; // of the subject at hand
    bool failed;
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

// Follows keys that are joined by dots.
static json_t *find(const json_t *object, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *member = json_object_getn(object, path, length);
    while (path[length]) {
        path += length + 1;
        length = strcspn(path, ".");
        member = json_object_getn(member, path, length);
    }
    return member;
}

static void add_label(struct tl_buffer *labels, const char *name, const char *value)
{
    if (!value)
        return;
    tl_buffer_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            tl_buffer_add_text(labels, "\\");
        tl_buffer_add(labels, *value == '\n' ? "n" : value, 1);
    }
    tl_buffer_add_text(labels, "\"");
}

// `label` tells it from the subject's other series, and is left out when `text` is NULL.
static void put(struct series *series, const char *label, const char *text, int64_t value)
{
    size_t size = series->labels.size;
    add_label(&series->labels, label, text);
    const char *key = tl_buffer_text(&series->labels);
    const json_t *same = json_object_get(series->values, key);
    // An input can be linked to one output twice, with and without this machine's name. Prometheus would drop one of
    // two equal series, so they are merged.
    if (same && series->family->is_summed)
        value = (int64_t)(((uint64_t)json_integer_value(same) + (uint64_t)value) & INT64_MAX);
    else if (same)
        value = TL_MAX(json_integer_value(same), value);
    series->failed |= series->labels.failed || json_object_set_new(series->values, key, json_integer(value)) < 0;
    if (!series->failed)
        tl_buffer_resize(&series->labels, size);
}

static void put_shape(struct series *series, json_t *found)
{
    const char *key = NULL, *text = json_is_string(found) ? json_string_value(found) : "";
    json_t *member = NULL;
    switch (series->family->shape) {
    case NUMBER:
    case NUMBER_OR_ZERO:
        if (json_is_integer(found) || series->family->shape == NUMBER_OR_ZERO)
            put(series, NULL, NULL, json_integer_value(found));
        break;
    case BY_PORT:
        json_object_foreach(found, key, member)
            put(series, "port", key, json_integer_value(member));
        break;
    case PERCENTILES:
        // Not a summary's `quantile`: collectors throw away a summary that has no sum and count.
        put(series, "percentile", "50", tl_json_get_int(found, "p50", 0));
        put(series, "percentile", "99", tl_json_get_int(found, "p99", 0));
        put(series, "percentile", "100", tl_json_get_int(found, "max", 0));
        break;
    case STATE:
        for (const char *const *state = series->family->states; *state; state++)
            put(series, "state", *state, strcmp(*state, text) == 0);
        break;
    case INFO:
        put(series, series->family->path, text, 1);
        break;
    }
}

static void put_subject(struct series *series, const char *stream, const json_t *subject)
{
    tl_buffer_clear(&series->labels);
    add_label(&series->labels, "stream", stream);
    for (const struct label *label = labels_of[series->family->scope]; label->name; label++)
        add_label(&series->labels, label->name, json_string_value(find(subject, label->path)));
    put_shape(series, find(subject, series->family->path));
}

static void gather(struct series *series, const json_t *state)
{
    enum scope scope = series->family->scope;
    const json_t *streams = json_object_get(state, scope == STREAM ? "streams" : "graphs");
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *stream = json_array_get(streams, i);
        const char *name = tl_json_get_text(stream, scope == STREAM ? "name" : "stream", "");
        if (scope == STREAM || scope == GRAPH) {
            put_subject(series, name, stream);
            continue;
        }
        const json_t *subjects = json_object_get(stream, scope == NODE ? "nodes" : "links");
        for (size_t k = 0; k < json_array_size(subjects); k++)
            put_subject(series, name, json_array_get(subjects, k));
    }
}

static void add_heading(struct tl_buffer *out, const char *name, const char *help)
{
    const char *type = ends_with(name, "_total") ? "counter" : "gauge";
    tl_buffer_printf(out, "# HELP tatolab_%s %s\n# TYPE tatolab_%s %s\n", name, help, name, type);
}

static void add_sample(struct tl_buffer *out, const char *name, const char *labels, int64_t value)
{
    uintmax_t size = value < 0 ? -(uintmax_t)value : (uintmax_t)value;
    tl_buffer_printf(out, "tatolab_%s{%s} %s", name, labels, value < 0 ? "-" : "");
    if (strstr(name, "_seconds"))
        tl_buffer_printf(out, "%ju.%09ju\n", size / TL_SECOND, size % TL_SECOND);
    else
        tl_buffer_printf(out, "%ju\n", size);
}

static void add_family(struct tl_buffer *out, const struct family *family, const json_t *state)
{
    struct series series = {.family = family, .values = json_object()};
    gather(&series, state);
    add_heading(out, family->name, family->help);
    const char *labels = NULL;
    json_t *value = NULL;
    json_object_foreach(series.values, labels, value)
        add_sample(out, family->name, labels, json_integer_value(value));
    out->failed |= series.failed;
    json_decref(series.values);
    tl_buffer_free(&series.labels);
}

int tl_metrics_write(struct tl_buffer *out, const json_t *state, struct tl_error *err)
{
    add_heading(out, "runtime_up", "1 when a runtime is running, else 0.");
    tl_buffer_printf(out, "tatolab_runtime_up %d\n", json_is_object(json_object_get(state, "runtime")));
    for (size_t i = 0; i < TL_LENGTH(families); i++)
        add_family(out, &families[i], state);
    return out->failed ? tl_fail(err, "cannot write the metrics: out of memory") : 0;
}
