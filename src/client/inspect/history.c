#include "client/inspect/history.h"

#include <string.h>

static const char *const lists[] = {"nodes", "links"};

int tl_history_fetch(const struct tl_call *call, const char *stream, int64_t since_ns, struct tl_history_copy *copy,
                     struct tl_error *err)
{
    json_t *request = json_pack("{ssss*sI}", "op", "history", "stream", stream, "since_ns", (json_int_t)since_ns);
    int status = tl_call_ask_for_bytes(call, request, &copy->index, &copy->rows, err);
    size_t index = 0, place = 0;
    json_t *each = NULL, *entry = NULL;
    json_int_t first = 0;
    json_array_foreach(json_object_get(copy->index, "streams"), index, each) {
        for (size_t i = 0; i < TL_LENGTH(lists); i++) {
            json_array_foreach(json_object_get(each, lists[i]), place, entry) {
                json_object_set_new(entry, "first", json_integer(first));
                first += tl_json_get_int(entry, "rows", 0);
            }
        }
    }
    if (status == 0 && (size_t)first * sizeof(struct tl_history_row) != copy->rows.size)
        return tl_fail(err, "the runtime's history is not whole");
    return status;
}

void tl_history_copy_free(struct tl_history_copy *copy)
{
    json_decref(copy->index);
    tl_buffer_free(&copy->rows);
}

struct tl_rows tl_history_rows(const struct tl_history_copy *copy, const json_t *entry)
{
    size_t count = (size_t)tl_json_get_int(entry, "rows", 0);
    const struct tl_history_row *all = (const void *)copy->rows.data;
    return (struct tl_rows){count ? all + tl_json_get_int(entry, "first", 0) : NULL, count};
}

static json_t *describe_series(struct tl_rows rows, const struct tl_history_column *columns)
{
    json_auto_t *series = json_array();
    for (size_t i = 0; i < rows.count; i++) {
        json_t *row = json_pack("{sI}", "at_ns", (json_int_t)rows.items[i].second * TL_SECOND);
        for (size_t c = 0; columns[c].key; c++)
            json_object_set_new_nocheck(row, columns[c].key,
                                        json_integer((json_int_t)rows.items[i].values[c] * columns[c].unit));
        if (json_array_append_new(series, row) < 0)
            return NULL;
    }
    return json_incref(series);
}

// A link is about the nodes at both its ends.
static bool is_about(const json_t *part, const char *node)
{
    static const char *const keys[] = {"name", "source", "target"};
    for (size_t i = 0; i < TL_LENGTH(keys); i++) {
        const char *text = tl_json_get_text(part, keys[i], "");
        if (strcspn(text, "/") == strlen(node) && strncmp(text, node, strlen(node)) == 0)
            return true;
    }
    return false;
}

static int keep_one_node(json_t *result, const char *node, struct tl_error *err)
{
    struct tl_choices choices = {.typed = node};
    json_auto_t *found = json_incref(tl_json_find_named(json_object_get(result, "nodes"), &choices));
    if (!found)
        return tl_fail(err, "the stream has no node named %s. Its nodes: %s", node, tl_choices_text(&choices));
    node = tl_json_get_text(found, "name", "");
    for (size_t i = 0; i < TL_LENGTH(lists); i++)
        for (size_t at = json_array_size(json_object_get(result, lists[i])); at-- > 0;)
            if (!is_about(json_array_get(json_object_get(result, lists[i]), at), node))
                json_array_remove(json_object_get(result, lists[i]), at);
    return 0;
}

static int history(struct tl_call *call, struct tl_error *err)
{
    char name[TL_NAME_SIZE];
    __attribute__((cleanup(tl_history_copy_free))) struct tl_history_copy copy = {0};
    int status = tl_history_fetch(call, tl_call_name(call, "stream", name),
                                  tl_now_ns() - tl_call_duration(call, "since"), &copy, err);
    if (status < 0)
        return status;
    json_t *result = json_array_get(json_object_get(copy.index, "streams"), 0), *entry = NULL;
    if (tl_call_name(call, "node", name) && keep_one_node(result, name, err) < 0)
        return -1;
    size_t place = 0;
    for (size_t i = 0; i < TL_LENGTH(lists); i++) {
        json_array_foreach(json_object_get(result, lists[i]), place, entry) {
            json_t *series = describe_series(tl_history_rows(&copy, entry), i ? tl_link_columns : tl_node_columns);
            if (json_object_set_new(entry, "series", series) < 0)
                return tl_fail(err, "out of memory for the history");
            json_object_del(entry, "rows");
            json_object_del(entry, "first");
        }
    }
    return tl_call_answer(call, json_incref(TL_JSON_COPY(result, copy.index, "now_ns")), err);
}

static int64_t second_of(const json_t *row, int64_t fallback)
{
    return tl_json_get_int(row, "at_ns", fallback * TL_SECOND) / TL_SECOND;
}

struct tl_history_steps tl_history_steps(const json_t *result, size_t count)
{
    // The second that is under way would look like a dip.
    int64_t end = tl_json_get_int(result, "now_ns", 0) / TL_SECOND, first = end - 1;
    size_t place = 0;
    json_t *node = NULL;
    json_array_foreach(json_object_get(result, "nodes"), place, node) {
        int64_t second = second_of(json_array_get(json_object_get(node, "series"), 0), first);
        first = TL_MIN(first, second);
    }
    int64_t each = (end - first + (int64_t)count - 1) / (int64_t)count, steps = (end - first + each - 1) / each;
    return (struct tl_history_steps){end - steps * each, each, (size_t)steps};
}

json_t *tl_history_resample(const json_t *series, const struct tl_history_column *column, struct tl_history_steps steps)
{
    json_t *values = json_array();
    int64_t value = 0;
    for (size_t step = 0, at = 0; step < steps.count; step++) {
        int64_t end = steps.first_second + (int64_t)(step + 1) * steps.seconds_each;
        value = column->kind == TL_COLUMN_LEVEL ? value : 0;
        for (; second_of(json_array_get(series, at), end) < end; at++) {
            int64_t next = tl_json_get_int(json_array_get(series, at), column->key, 0);
            value = column->kind == TL_COLUMN_COUNT  ? value + next
                    : column->kind == TL_COLUMN_PEAK ? TL_MAX(value, next)
                                                     : next;
        }
        int64_t each = column->kind == TL_COLUMN_COUNT ? steps.seconds_each : 1,
                hundredths = (100 * value + each - 1) / each;
        json_array_append_new(values, value % each && value < 100 * each ? json_real((double)hundredths / 100)
                                                                         : json_integer(value / each));
    }
    return values;
}

static const struct tl_option options[] = {
    {.name = "stream", .type = TL_OPTION_TEXT, .value_name = "STREAM", .required = true, .help = "The stream's name"},
    {.name = "node", .type = TL_OPTION_TEXT, .value_name = "NODE", .help = "Show only this node, and its links"},
    {.name = "since",
     .type = TL_OPTION_SECONDS,
     .value_name = "TIME",
     .fallback = "10m",
     .help = "Go back this far, such as `30s`. Ten minutes are kept"},
    {.name = "json", .terminal_only = true, .help = "Print a row for each second, as JSON"},
    {0},
};

const struct tl_operation tl_history_operation = {
    .usage = {.name = "history",
              .summary = "Show the last ten minutes of every node and link",
              .details = "The runtime always keeps this, through crashes and reloads. Each line runs from the past to "
                         "now, and is scaled from 0 to its own peak. Lines that are 0 throughout are left out.",
              .examples = "tatolab history --stream porch\n"
                          "tatolab history --stream porch --since 1m --json | jq '[.links[].series[].dropped] | add'",
              .options = options},
    .run = history,
};
