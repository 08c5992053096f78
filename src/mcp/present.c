#include "mcp/present.h"

#include "base/util.h"
#include "client/inspect/history.h"
#include "mcp/abridge.h"
#include "wire/json.h"

#define MIN_BAG_BYTES ((size_t)2000)
#define HISTORY_STEPS 20

void tl_mcp_abridge_each(struct tl_mcp_answer *answer, json_t *list, size_t bytes)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_set_new(list, i, tl_mcp_abridge(json_array_get(list, i), bytes, &answer->was_abridged));
}

// Returns how many items the member `key` loses.
static size_t fit_list(struct tl_mcp_answer *answer, const char *key)
{
    json_t *list = json_object_get(answer->value, key);
    if (tl_mcp_size(list) > TL_MCP_ANSWER_BYTES)
        tl_mcp_abridge_each(answer, list, TL_MCP_ITEM_BYTES);
    return tl_mcp_keep_first(list, TL_MCP_ANSWER_BYTES);
}

int tl_mcp_present_streams(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    size_t lost = fit_list(answer, "streams");
    if (lost)
        tl_mcp_hint(answer, "The last %zu streams were left out. `tatolab streams` in a shell lists all", lost);
    return 0;
}

int tl_mcp_present_findings(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    size_t lost = fit_list(answer, "findings");
    if (lost)
        tl_mcp_hint(answer, "The last %zu findings were left out. Fix these first, or give `stream`", lost);
    return 0;
}

int tl_mcp_present_start(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    size_t failed = json_array_size(json_object_get(answer->value, "failed_nodes"));
    size_t lost = fit_list(answer, "failed_nodes");
    if (failed)
        tl_mcp_hint(answer, "%zu of its nodes failed to start%s, and will be tried again. Call diagnose for the cause",
                    failed, lost ? " (not all are listed)" : "");
    return 0;
}

// Nodes and links share the answer.
static size_t fit_parts(json_t *stream, size_t bytes)
{
    json_t *nodes = json_object_get(stream, "nodes");
    size_t lost = tl_mcp_keep_first(nodes, bytes * 2 / 3), size = tl_mcp_size(nodes);
    return lost + tl_mcp_keep_first(json_object_get(stream, "links"), bytes - TL_MIN(bytes, size));
}

int tl_mcp_present_top(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    json_t *streams = json_object_get(answer->value, "streams");
    size_t lost = 0;
    for (size_t i = 0; i < json_array_size(streams); i++)
        lost += fit_parts(json_array_get(streams, i), TL_MCP_ANSWER_BYTES - 1000);
    size_t streams_lost = tl_mcp_keep_first(streams, TL_MCP_ANSWER_BYTES);
    if (lost || streams_lost)
        tl_mcp_hint(answer,
                    "Some streams, nodes or links were left out. Give `stream`, or run `tatolab top` in a shell");
    return 0;
}

static bool is_all_zero(const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        if (json_number_value(json_array_get(values, i)) != 0)
            return false;
    return true;
}

static void resample_each(json_t *parts, const struct tl_history_column *columns, struct tl_history_steps steps)
{
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = json_array_get(parts, i);
        for (const struct tl_history_column *column = columns; column->key; column++) {
            json_auto_t *values = tl_history_resample(json_object_get(part, "series"), column, steps);
            if (!is_all_zero(values))
                json_object_set(part, column->key, values);
        }
        json_object_del(part, "series");
    }
}

int tl_mcp_present_history(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    struct tl_history_steps steps = tl_history_steps(answer->value, HISTORY_STEPS);
    resample_each(json_object_get(answer->value, "nodes"), tl_node_columns, steps);
    resample_each(json_object_get(answer->value, "links"), tl_link_columns, steps);

    json_object_set_new(answer->value, "seconds_per_step", json_integer(steps.seconds_each));
    if (fit_parts(answer->value, TL_MCP_ANSWER_BYTES))
        tl_mcp_hint(answer, "Some nodes or links were left out. Give `node` to see one");
    return 0;
}

int tl_mcp_present_traces(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    size_t lost = fit_list(answer, "traces");
    if (lost)
        tl_mcp_hint(answer, "The last %zu traces were left out", lost);
    return 0;
}

void tl_mcp_prepare_tap(struct tl_mcp_answer *answer, json_t *arguments)
{
    (void)answer;
    json_object_set_new(arguments, "decode", json_true());
}

int tl_mcp_present_tap(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    json_t *bags = json_object_get(answer->value, "bags");
    size_t count = json_array_size(bags);
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(bags, i);
        if (json_object_get(json_object_get(entry, "summary"), "audio"))
            json_object_del(json_object_get(json_object_get(entry, "bag"), "samples"), "base64");
        size_t share = TL_MCP_ANSWER_BYTES / count;
        size_t rest = json_string_length(json_object_get(entry, "hex_preview")) + 200;
        size_t room = TL_MAX(share - TL_MIN(share, rest), MIN_BAG_BYTES);
        json_object_set_new(entry, "bag", tl_mcp_abridge(json_object_get(entry, "bag"), room, &answer->was_abridged));
    }
    size_t lost = tl_mcp_keep_first(bags, TL_MCP_ANSWER_BYTES);
    if (lost)
        tl_mcp_hint(answer, "The last %zu bags received were left out. A smaller `max_bag_bytes` makes room for more",
                    lost);
    if (answer->was_abridged && count > 1)
        tl_mcp_hint(answer, "A smaller `count` shows more of each bag");
    if (!count)
        tl_mcp_hint(answer, "The output sent nothing meanwhile. Raise `window`, or call diagnose to learn why");
    return 0;
}

static bool take_record(void *user, const struct tl_item *item)
{
    struct tl_mcp_answer *answer = user;
    return json_array_append(answer->items, (json_t *)item->value) == 0;
}

// One more than was asked for shows whether there are earlier ones.
void tl_mcp_prepare_logs(struct tl_mcp_answer *answer, json_t *arguments)
{
    answer->caller.emit = take_record;
    json_object_set_new(arguments, "count", json_integer(tl_json_get_int(answer->arguments, "count", 0) + 1));
}

int tl_mcp_present_logs(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    json_t *records = answer->items;
    size_t count = (size_t)tl_json_get_int(answer->arguments, "count", 0);
    bool has_earlier = json_array_size(records) > count;
    if (has_earlier)
        json_array_remove(records, 0);
    tl_mcp_abridge_each(answer, records, count == 1 ? TL_MCP_ANSWER_BYTES - 1 : TL_MCP_ITEM_BYTES);
    size_t lost = tl_mcp_keep_last(records, TL_MCP_ANSWER_BYTES);
    if (has_earlier || lost)
        tl_mcp_hint(answer,
                    "These are the last %zu records; earlier ones were left out%s. Narrow with `level`, `processor`, "
                    "`source` or `intercepted_only`",
                    json_array_size(records), lost ? " to keep this small" : ", and a larger `count` shows more");
    else if (!json_array_size(records))
        tl_mcp_hint(answer, "No record passes. Leave out a filter, or reach into earlier loads with `since`");
    json_decref(answer->value);
    answer->value = json_pack("{sOsO}", "stream", json_object_get(answer->arguments, "stream"), "records", records);
    return 0;
}
