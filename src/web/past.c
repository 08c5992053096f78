// `/api/history`, `/api/trace` and `/api/traceback`.
#include <inttypes.h>
#include <string.h>

#include "client/inspect/history.h"
#include "web/route.h"

// On a machine with very many nodes, the page gets less than the ten minutes.
#define MAX_ROWS ((size_t)200000)

static const int node_columns[] = {TL_CALLS, TL_ERRORS, TL_LONGEST_CALL, TL_CPU, TL_MEMORY, TL_FAILURES, -1};
static const int link_columns[] = {TL_RECEIVED, TL_DROPPED, TL_QUEUED, TL_LATENCY, -1};

struct table {
    const char *key;
    const struct tl_history_column *all;
    const int *shown;
};

// Written as text, since so many numbers would take twenty times the memory as JSON values.
static void add_series(struct tl_buffer *out, const struct table *table, struct tl_rows rows, int64_t first_second)
{
    const char *comma = "";
    for (const struct tl_history_row *row = rows.items; rows.count && row < rows.items + rows.count; row++) {
        if (row->second < first_second)
            continue;
        tl_buffer_printf(out, "%s[%" PRIu32, comma, row->second);
        for (const int *column = table->shown; *column >= 0; column++)
            tl_buffer_printf(out, ",%" PRIu64, (uint64_t)row->values[*column] * table->all[*column].unit);
        tl_buffer_add_text(out, "]");
        comma = ",";
    }
}

static void add_table(struct tl_buffer *out, const struct table *table, const struct tl_history_copy *copy,
                      int64_t first_second)
{
    tl_buffer_printf(out, ",\"%s\":{\"columns\":[\"second\"", table->key);
    for (const int *column = table->shown; *column >= 0; column++)
        tl_buffer_printf(out, ",\"%s\"", table->all[*column].key);
    tl_buffer_add_text(out, "],\"series\":[");
    const char *comma = "";
    size_t index = 0, place = 0;
    json_t *stream = NULL, *entry = NULL;
    json_array_foreach(json_object_get(copy->index, "streams"), index, stream) {
        json_array_foreach(json_object_get(stream, table->key), place, entry) {
            json_auto_t *about = TL_JSON_COPY(TL_JSON_COPY(json_object(), stream, "stream"), entry, "name", "id");
            tl_buffer_printf(out, "%s[", comma);
            out->failed |= !about;
            tl_json_add(out, about);
            tl_buffer_add_text(out, ",[");
            add_series(out, table, tl_history_rows(copy, entry), first_second);
            tl_buffer_add_text(out, "]]");
            comma = ",";
        }
    }
    tl_buffer_add_text(out, "]}");
}

static int answer_history(struct tl_web_request *request, struct tl_error *err)
{
    __attribute__((cleanup(tl_history_copy_free))) struct tl_history_copy copy = {0};
    int64_t span_ns = tl_call_duration(&request->call, "since");
    if (tl_history_fetch(&request->call, NULL, tl_now_ns() - span_ns, &copy, err) < 0)
        return -1;
    int64_t now_ns = tl_json_get_int(copy.index, "now_ns", 0),
            seconds = TL_MIN(span_ns / TL_SECOND, TL_HISTORY_SECONDS);
    size_t rows = copy.rows.size / sizeof(struct tl_history_row);
    int64_t first_second =
        now_ns / TL_SECOND - (rows > MAX_ROWS ? seconds * (int64_t)MAX_ROWS / (int64_t)rows : seconds);

    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_printf(&text, "{\"now_ns\":%" PRId64, now_ns);
    add_table(&text, &(struct table){"nodes", tl_node_columns, node_columns}, &copy, first_second);
    add_table(&text, &(struct table){"links", tl_link_columns, link_columns}, &copy, first_second);
    tl_buffer_add_text(&text, "}");
    return tl_web_reply_buffer(request, "application/json", &text, err);
}

static int answer_trace(struct tl_web_request *request, struct tl_error *err)
{
    json_auto_t *arguments = json_deep_copy(request->call.arguments);
    json_auto_t *result = NULL;
    json_object_set_new(arguments, "window", json_integer(2));
    return tl_operation_run(&tl_trace_operation, arguments, request->call.caller, &result, err) < 0
               ? -1
               : tl_web_reply_json(request, result, err);
}

static const json_t *find_named(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(tl_json_get_text(json_array_get(list, i), "name", ""), name) == 0)
            return json_array_get(list, i);
    return NULL;
}

static int answer_traceback(struct tl_web_request *request, struct tl_error *err)
{
    const struct tl_call *call = &request->call;
    json_auto_t *vitals = NULL;
    if (tl_call_ask(call, json_pack("{ss}", "op", "vitals"), &vitals, err) < 0)
        return -1;
    const json_t *stream = find_named(json_object_get(vitals, "streams"), tl_call_text(call, "stream"));
    const json_t *node = find_named(json_object_get(stream, "nodes"), tl_call_text(call, "node"));
    json_auto_t *answer = TL_JSON_COPY(json_object(), json_object_get(node, "vitals"), "traceback");
    return tl_web_reply_json(request, answer, err);
}

static const struct tl_option history_options[] = {{.name = "since", .type = TL_OPTION_SECONDS, .fallback = "10m"},
                                                   {0}};
static const struct tl_option trace_options[] = {{TL_WEB_CHANNEL_OPTION}, {.name = "attach"}, {0}};
static const struct tl_option traceback_options[] = {
    {.name = "stream", .type = TL_OPTION_TEXT, .value_name = "stream", .positional = true, .required = true},
    {.name = "node", .type = TL_OPTION_TEXT, .value_name = "node", .positional = true, .required = true},
    {0},
};

const struct tl_web_route tl_web_history_route = {"/api/history", answer_history, 16, history_options};
const struct tl_web_route tl_web_trace_route = {"/api/trace", answer_trace, 4, trace_options};
const struct tl_web_route tl_web_traceback_route = {"/api/traceback", answer_traceback, 16, traceback_options};
