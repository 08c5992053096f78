#include "client/inspect/meter.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define INTERVAL_NS TL_SECOND
// What comes more rarely than this has no pace.
#define LONGEST_PERIOD_NS (60 * TL_SECOND)

// The counters at one moment.
struct look {
    json_t *graphs;
    json_t *counters; // an object of them for each node's and link's ID
    json_t *paces;    // for each `ID/counter`, its last growth. See steady_rate
    int64_t at_ns;
};

static void forget(struct look *look)
{
    json_decref(look->graphs);
    json_decref(look->counters);
    json_decref(look->paces);
    *look = (struct look){0};
}

#define AUTO_LOOK __attribute__((cleanup(forget)))

static json_t *node_counters(const json_t *node)
{
    const json_t *components = json_object_get(node, "components");
    json_t *counters = TL_JSON_COPY(json_object(), components, "pid", "restarts");
    json_object_update(counters, json_object_get(components, "metrics"));
    return counters;
}

static void gather_counters(json_t *counters, const json_t *graph)
{
    size_t index = 0;
    json_t *part = NULL;
    json_array_foreach(json_object_get(graph, "nodes"), index, part)
        json_object_set_new(counters, tl_json_get_text(part, "id", ""), node_counters(part));
    json_array_foreach(json_object_get(graph, "links"), index, part)
        json_object_set(counters, tl_json_get_text(part, "id", ""), json_object_get(part, "metrics"));
}

// Leaves `look` empty after a failure.
static int take_look(const struct tl_call *call, struct look *look, struct tl_error *err)
{
    forget(look);
    const char *stream = tl_call_text(call, "stream");
    json_auto_t *arguments = json_pack("{ss*}", "stream", stream), *answer = NULL;
    int status = tl_operation_run(&tl_graph_operation, arguments, call->caller, &answer, err);
    if (status < 0)
        return status;
    look->at_ns = tl_now_ns();
    look->graphs = stream ? json_pack("[O]", answer) : json_incref(json_object_get(answer, "streams"));
    look->counters = json_object();
    look->paces = json_object();
    for (size_t i = 0; i < json_array_size(look->graphs); i++)
        gather_counters(look->counters, json_array_get(look->graphs, i));
    return 0;
}

// One node's or link's counters at both ends of an interval. They are matched by ID, which lasts exactly as long as
// they do: through a restart, and through a reload that leaves the part alone. What is new has no `before`.
struct change {
    const json_t *before, *now;
    double seconds;
    const char *id;
    const struct look *first, *second;
};

static struct change change_of(const json_t *part, const struct look *before, const struct look *now)
{
    const char *id = tl_json_get_text(part, "id", "");
    return (struct change){json_object_get(before->counters, id),
                           json_object_get(now->counters, id),
                           (double)(now->at_ns - before->at_ns) / TL_SECOND,
                           id,
                           before,
                           now};
}

// -1 when it cannot be known.
static int64_t growth(struct change change, const char *counter)
{
    int64_t from = tl_json_get_int(change.before, counter, -1), to = tl_json_get_int(change.now, counter, -1);
    return from < 0 || to < from ? -1 : to - from;
}

// Growth for each second, times `scale`, to two places. NULL when it cannot be known.
static json_t *rate(struct change change, const char *counter, double scale)
{
    int64_t grown = growth(change, counter);
    if (grown < 0)
        return NULL;
    double hundredths = (double)grown / change.seconds * scale * 100 + 0.5;
    return json_real((double)(int64_t)TL_MIN(hundredths, 1e18) / 100);
}

// To three places, and never rounded to 0.
static json_t *low_rate(double per_second)
{
    return json_real((double)(int64_t)TL_MIN(TL_MAX(per_second * 1000 + 0.5, 1.0), 1e18) / 1000);
}

// As `rate`, but what comes every 3 s is 0.333 each time, and not 0, 0 and 1. A counter that has stood still between
// two growths is taken to keep that pace, until it is overdue by as long again. Before that is known, `estimate` serves
// unless it is 0.
static json_t *steady_rate(struct change change, const char *counter, double estimate)
{
    int64_t grown = growth(change, counter), now_ns = change.second->at_ns;
    if (grown < 0)
        return NULL;
    char key[128];
    snprintf(key, sizeof key, "%s/%s", change.id, counter);
    json_int_t at_ns = 0, period_ns = 0, step = 0;
    json_unpack(json_object_get(change.first->paces, key), "[III]", &at_ns, &period_ns, &step);
    if (grown) {
        // Many at once after a rest are a burst, unless they came like that before.
        bool has_rested = at_ns && at_ns < change.first->at_ns && now_ns - at_ns <= LONGEST_PERIOD_NS;
        period_ns = has_rested && (grown == 1 || grown <= 2 * step) ? now_ns - at_ns : 0;
        at_ns = now_ns;
        step = grown;
    }
    json_object_set_new(change.second->paces, key, json_pack("[III]", at_ns, period_ns, step));

    if (now_ns - at_ns < 2 * period_ns)
        return low_rate((double)step * TL_SECOND / (double)TL_MAX(period_ns, now_ns - at_ns));
    return estimate > 0 ? low_rate(estimate) : rate(change, counter, 1);
}

// For a node that is in a call which the interval is too short to count: one for each such call's length. Else 0.
static double slow_call_rate(struct change node)
{
    int64_t calls = growth(node, "process_calls"), current_ns = tl_json_get_int(node.now, "current_call_ns", -1);
    if (calls < 0 || calls > 1 || current_ns < 0)
        return 0;
    int64_t usual_ns = tl_json_get_int(json_object_get(node.now, "process_time_ns"), "p50", 0);
    double seconds = (double)TL_MAX(usual_ns, current_ns) / TL_SECOND;
    return calls && seconds < node.seconds ? 0 : 1 / TL_MAX(seconds, node.seconds);
}

// For a link in use at such a node: the node's rate, times the bags that it has moved for each call. Else 0.
static double slow_link_rate(struct change link, const char *counter, struct change node)
{
    double calls_per_s = slow_call_rate(node);
    int64_t bags = growth(link, counter), calls = tl_json_get_int(node.now, "process_calls", 0);
    double quiet_s = (double)tl_json_get_int(link.now, "last_sent_age_ns", INT64_MAX) / TL_SECOND;
    bool has_backlog = strcmp(counter, "received") == 0 && tl_json_get_int(link.now, "queued", 0);
    if (bags < 0 || bags > 1 || (quiet_s * calls_per_s > 2 && !has_backlog))
        return 0;
    double per_call = (double)tl_json_get_int(link.now, counter, 0) / (double)TL_MAX(calls, (int64_t)1);
    return calls_per_s * (bags ? 1 : TL_MIN(per_call, 1.0));
}

// The node at one end of a link. It has no counters when it is in a stream that was not looked at.
static struct change node_at(const json_t *link, const char *end, const json_t *graph, struct change change)
{
    const json_t *address = json_object_get(link, end), *stream = json_object_get(address, "stream");
    size_t index = 0, place = 0;
    json_t *other = NULL, *node = NULL;
    json_array_foreach(change.second->graphs, index, other) {
        bool is_its_stream = stream ? json_equal(stream, json_object_get(other, "stream")) : other == graph;
        if (!is_its_stream || json_object_get(address, "machine"))
            continue;
        json_array_foreach(json_object_get(other, "nodes"), place, node)
            if (json_equal(json_object_get(node, "name"), json_object_get(address, "node")))
                return change_of(node, change.first, change.second);
    }
    return (struct change){0};
}

static json_t *cpu_percent(struct change change)
{
    bool is_same_process = tl_json_get_int(change.before, "pid", 0) == tl_json_get_int(change.now, "pid", 0) &&
                           tl_json_get_int(change.before, "restarts", 0) == tl_json_get_int(change.now, "restarts", 0);
    return is_same_process && tl_json_get_int(change.now, "pid", 0) ? rate(change, "cpu_time_ns", 100.0 / TL_SECOND)
                                                                    : NULL;
}

static json_t *measure_node(const json_t *node, struct change change)
{
    json_t *row = json_object();
    TL_JSON_COPY(row, node, "name", "type");
    TL_JSON_COPY(row, json_object_get(node, "components"), "state", "error_reason", "breakpoint", "pid", "restarts",
                 "last_exception");
    json_object_update_new(row, json_pack("{so?so?so?}", "cpu_percent", cpu_percent(change), "calls_per_s",
                                          steady_rate(change, "process_calls", slow_call_rate(change)), "errors_per_s",
                                          rate(change, "process_errors", 1)));
    json_object_set(row, "memory_bytes",
                    tl_json_get_int(change.now, "pid", 0) ? json_object_get(change.now, "memory_bytes") : json_null());
    TL_JSON_COPY(row, change.now, "process_time_ns", "current_call_ns", "lost_at_source",
                 "refused_bags_by_output_port");
    return row;
}

static json_t *measure_link(const json_t *link, const json_t *graph, struct change change)
{
    json_t *row = json_object();
    TL_JSON_COPY(row, link, "source", "target", "delivery_profile", "capacity", "state", "error_reason",
                 "awaiting_remote_reason", "awaiting_remote_code", "network");
    json_t *sent = steady_rate(change, "sent", slow_link_rate(change, "sent", node_at(link, "source", graph, change)));
    json_t *received =
        steady_rate(change, "received", slow_link_rate(change, "received", node_at(link, "target", graph, change)));
    json_object_update_new(row, json_pack("{so?so?so?}", "sent_per_s", sent, "received_per_s", received,
                                          "dropped_per_s", rate(change, "dropped", 1)));
    TL_JSON_COPY(row, change.now, "dropped", "queued", "latency_ns", "capture_age_ns");
    return row;
}

static json_t *measure(const struct look *before, const struct look *now)
{
    json_t *streams = json_array(), *graph = NULL, *part = NULL;
    size_t index = 0, place = 0;
    json_array_foreach(now->graphs, index, graph) {
        json_t *nodes = json_array(), *links = json_array();
        json_array_foreach(json_object_get(graph, "nodes"), place, part)
            json_array_append_new(nodes, measure_node(part, change_of(part, before, now)));
        json_array_foreach(json_object_get(graph, "links"), place, part)
            json_array_append_new(links, measure_link(part, graph, change_of(part, before, now)));
        json_array_append_new(
            streams, json_pack("{sOsoso}", "stream", json_object_get(graph, "stream"), "nodes", nodes, "links", links));
    }
    return json_pack("{so?so}", "interval_ns", before->graphs ? json_integer(now->at_ns - before->at_ns) : NULL,
                     "streams", streams);
}

int tl_meter_once(struct tl_call *call, struct tl_error *err)
{
    AUTO_LOOK struct look before = {0}, now = {0};
    int status = take_look(call, &before, err);
    if (status == 0)
        status = tl_sleep(call->caller->cancel_fd, INTERVAL_NS, err);
    if (status == 0)
        status = take_look(call, &now, err);
    return status < 0 ? status : tl_call_answer(call, measure(&before, &now), err);
}

// Emits a measurement at once, without rates, and then one each second. Only the first look can fail: after that a
// measurement has an `error` for as long as the stream or the runtime is away.
static int follow(struct tl_call *call, struct tl_error *err)
{
    AUTO_LOOK struct look before = {0}, now = {0};
    int status = take_look(call, &now, err);
    if (status < 0)
        return status;
    while (status != TL_CANCELLED) {
        json_auto_t *measurement =
            status == 0 ? measure(&before, &now)
                        : json_pack("{sns[]so}", "interval_ns", "streams", "error", tl_json_text(err->message));
        status = tl_call_emit(call, (struct tl_item){.value = measurement}, err);
        if (status == 0)
            status = tl_sleep(call->caller->cancel_fd, INTERVAL_NS, err);
        if (status < 0)
            break;
        forget(&before);
        before = now;
        now = (struct look){0};
        status = take_look(call, &now, err);
    }
    return status;
}

static int run_top(struct tl_call *call, struct tl_error *err)
{
    return tl_call_flag(call, "follow") ? follow(call, err) : tl_meter_once(call, err);
}

static const struct tl_option top_options[] = {
    {.name = "stream", .type = TL_OPTION_TEXT, .value_name = "STREAM", .help = "Measure only this stream"},
    {.name = "follow", .terminal_only = true, .help = "Go on, with a measurement each second"},
    {0},
};

const struct tl_operation tl_top_operation = {
    .usage = {.name = "top",
              .summary = "Measure each node's load and each link's rate, drops and delay",
              .details = "It watches for a second. A rate is null for a node or link that is newer than that.",
              .examples = "tatolab top --once --json",
              .options = top_options},
    .run = run_top,
};
