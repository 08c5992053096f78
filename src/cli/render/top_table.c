#include "cli/render/top_table.h"

#include <limits.h>
#include <string.h>

#include <tatolab/clock.h>

#include "base/text.h"
#include "base/util.h"
#include "cli/render/figure.h"
#include "wire/json.h"

#define COLUMNS 6
#define COLUMN_WIDTH 8
#define NARROWEST_NAME 16
#define STATE_WIDTH 8
#define ARROW " -> "

#define BOLD "1"
#define FAINT "2"
#define RED "31"
#define YELLOW "33"

struct column {
    const char *title;
    struct tl_figure (*format)(const json_t *value);
    const char *key, *inner_key;
};

static const struct column node_columns[COLUMNS] = {
    {"CPU%", tl_figure_count, "cpu_percent", NULL},        {"MEMORY", tl_figure_bytes, "memory_bytes", NULL},
    {"CALLS/S", tl_figure_count, "calls_per_s", NULL},     {"CALL", tl_figure_duration, "process_time_ns", "p50"},
    {"P99", tl_figure_duration, "process_time_ns", "p99"}, {"RESTART", tl_figure_count, "restarts", NULL},
};

static const struct column link_columns[COLUMNS] = {
    {"SENT/S", tl_figure_count, "sent_per_s", NULL},      {"DROP/S", tl_figure_count, "dropped_per_s", NULL},
    {"DROPPED", tl_figure_count, "dropped", NULL},        {"QUEUED", tl_figure_count, "queued", NULL},
    {"LATENCY", tl_figure_duration, "latency_ns", "p50"}, {"AGE", tl_figure_duration, "capture_age_ns", NULL},
};

struct table {
    struct tl_buffer *out;
    struct tl_buffer line; // the one being written
    int width, name_width, columns;
    bool has_colour;
};

// Without the locale's tables: any character that might be a wide one counts as two.
static size_t bytes_that_fit(const char *text, size_t size, int width)
{
    for (const char *at = text, *end = text + size; at < end;) {
        const char *start = at;
        tl_utf8_next(&at, end);
        width -= tl_text_width(start, (size_t)(at - start));
        if (width < 0)
            return (size_t)(start - text);
    }
    return size;
}

static void end_line(struct table *table, const char *style)
{
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_text_add_printable(&shown, tl_buffer_text(&table->line), table->line.size, " ");
    for (size_t i = 0; i < shown.size; i++)
        if (shown.data[i] == '\t')
            shown.data[i] = ' ';
    const char *text = tl_buffer_text(&shown);
    int size = (int)bytes_that_fit(text, shown.size, table->width);
    if (style && table->has_colour)
        tl_buffer_printf(table->out, "\033[%sm%.*s\033[0m\n", style, size, text);
    else
        tl_buffer_printf(table->out, "%.*s\n", size, text);
    table->out->failed |= shown.failed || table->line.failed;
    tl_buffer_clear(&table->line);
}

static int width_of(const char *text)
{
    return tl_text_width(text, strlen(text));
}

// Names that are alike mostly differ at an end, so it is the middle that goes.
static void add_name(struct table *table, const char *name, int room)
{
    const char *tail = name, *end = name + strlen(name);
    if (width_of(name) <= room) {
        tl_buffer_add_text(&table->line, name);
        return;
    }
    while (tail < end && width_of(tail) > (room - 2) / 2)
        tl_utf8_next(&tail, end);
    tl_buffer_printf(&table->line, "%.*s..%s",
                     (int)bytes_that_fit(name, (size_t)(tail - name), room - 2 - width_of(tail)), name, tail);
}

static void pad_to(struct table *table, int column)
{
    tl_buffer_printf(&table->line, "%*s", TL_MAX(column - width_of(tl_buffer_text(&table->line)), 0), "");
}

static struct tl_figure figure_in(const struct column *column, const json_t *row)
{
    const json_t *value = json_object_get(row, column->key);
    // Percentiles of nothing are zero.
    if (column->inner_key)
        value = tl_json_get_int(value, "max", 0) ? json_object_get(value, column->inner_key) : NULL;
    return column->format(value);
}

// With no `row`, their titles.
static void add_columns(struct table *table, const struct column *columns, const json_t *row)
{
    pad_to(table, table->name_width);
    for (int i = 0; i < table->columns; i++)
        tl_buffer_printf(&table->line, "%*s", COLUMN_WIDTH, row ? figure_in(&columns[i], row).text : columns[i].title);
}

static bool is_positive(const json_t *value)
{
    return json_number_value(value) > 0;
}

// A line under a row, such as "  in one call for 12s".
static void add_remark(struct table *table, const char *style, const char *lead, const char *figure, const char *rest)
{
    tl_buffer_printf(&table->line, "  %s%s%s", lead, figure, rest);
    end_line(table, style);
}

static void add_node_remarks(struct table *table, const json_t *node)
{
    const json_t *call = json_object_get(node, "current_call_ns"), *lost = json_object_get(node, "lost_at_source");
    if (*tl_state_reason(node))
        add_remark(table, RED, "", "", tl_state_reason(node));
    else if (is_positive(json_object_get(node, "errors_per_s")))
        add_remark(table, RED, "raises ", "", tl_json_get_text(node, "last_exception", ""));
    if (json_object_get(node, "breakpoint"))
        add_remark(table, YELLOW, "paused at a breakpoint, ", "", tl_json_get_text(node, "breakpoint", ""));
    else if (json_integer_value(call) >= 2 * TL_SECOND)
        add_remark(table, YELLOW, "in one call for ", tl_figure_duration(call).text, "");
    if (is_positive(lost))
        add_remark(table, YELLOW, "lost at the source: ", tl_figure_count(lost).text, "");

    const char *port = NULL;
    json_t *refusals = json_object_get(node, "refused_bags_by_output_port"), *refused = NULL;
    json_object_foreach(refusals, port, refused) {
        if (!is_positive(refused))
            continue;
        tl_buffer_printf(&table->line, "  writes refused on %s: %s", port, tl_figure_count(refused).text);
        end_line(table, YELLOW);
    }
}

static void start_node_row(struct table *table, const char *name, const char *state)
{
    add_name(table, name, table->name_width - STATE_WIDTH);
    pad_to(table, table->name_width - STATE_WIDTH + 1);
    tl_buffer_add_text(&table->line, state);
}

static void add_node(struct table *table, const json_t *node)
{
    const char *state = tl_json_get_text(node, "state", "");
    start_node_row(table, tl_json_get_text(node, "name", ""), state);
    add_columns(table, node_columns, node);
    end_line(table, strcmp(state, "Running") == 0 ? NULL : strcmp(state, "Error") == 0 ? RED : FAINT);
    add_node_remarks(table, node);
}

struct ends {
    char from[TL_ADDRESS_SIZE], to[TL_ADDRESS_SIZE];
};

// Returns the width that they take, with the arrow.
static int name_ends(const json_t *link, bool with_ports, struct ends *ends)
{
    return (width_of(tl_link_end_text(json_object_get(link, "source"), with_ports, ends->from)) + width_of(ARROW) +
            width_of(tl_link_end_text(json_object_get(link, "target"), with_ports, ends->to)));
}

static bool have_same_node(const json_t *link, const json_t *other, const char *end)
{
    char one[TL_ADDRESS_SIZE], two[TL_ADDRESS_SIZE];
    return strcmp(tl_link_end_text(json_object_get(link, end), false, one),
                  tl_link_end_text(json_object_get(other, end), false, two)) == 0;
}

// Whether only its ports tell it from another.
static bool has_parallel(const json_t *link, const json_t *links)
{
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *other = json_array_get(links, i);
        if (other != link && have_same_node(link, other, "target") && have_same_node(link, other, "source"))
            return true;
    }
    return false;
}

static void add_link(struct table *table, const json_t *link, const json_t *links)
{
    struct ends ends;
    if (name_ends(link, true, &ends) > table->name_width && !has_parallel(link, links))
        name_ends(link, false, &ends);
    int room = table->name_width - (int)strlen(ARROW);
    add_name(table, ends.from, TL_MAX(room / 2, room - width_of(ends.to)));
    tl_buffer_add_text(&table->line, ARROW);
    add_name(table, ends.to, table->name_width - width_of(tl_buffer_text(&table->line)));
    add_columns(table, link_columns, link);

    const char *state = tl_json_get_text(link, "state", ""), *reason = tl_state_reason(link);
    bool is_losing = is_positive(json_object_get(link, "dropped_per_s")) &&
                     strcmp(tl_json_get_text(link, "delivery_profile", ""), "newest") != 0;
    const char *style = strcmp(state, "error") == 0 ? RED : strcmp(state, "wired") != 0 ? FAINT : NULL;
    end_line(table, !style && is_losing ? YELLOW : style);
    if (*reason)
        add_remark(table, style, state, ": ", reason);
    char network[TL_NETWORK_TEXT_SIZE];
    if (*tl_network_text(link, network)) {
        tl_buffer_printf(&table->line, "  from %s: %s",
                         tl_json_get_text(json_object_get(link, "source"), "machine", ""), network);
        end_line(table, FAINT);
    }
}

static void add_stream(struct table *table, const json_t *stream)
{
    const json_t *nodes = json_object_get(stream, "nodes"), *links = json_object_get(stream, "links");
    tl_buffer_printf(&table->line, "stream %s", tl_json_get_text(stream, "stream", ""));
    end_line(table, BOLD);
    start_node_row(table, "NODE", "STATE");
    add_columns(table, node_columns, NULL);
    end_line(table, BOLD);
    for (size_t i = 0; i < json_array_size(nodes); i++)
        add_node(table, json_array_get(nodes, i));
    if (!json_array_size(links))
        return;
    tl_buffer_add_text(&table->line, "LINK");
    add_columns(table, link_columns, NULL);
    end_line(table, BOLD);
    for (size_t i = 0; i < json_array_size(links); i++)
        add_link(table, json_array_get(links, i), links);
}

static int widest_name(const json_t *streams)
{
    int widest = NARROWEST_NAME;
    size_t index = 0, at = 0;
    json_t *stream = NULL, *part = NULL;
    struct ends ends;
    json_array_foreach(streams, index, stream) {
        json_array_foreach(json_object_get(stream, "nodes"), at, part)
            widest = TL_MAX(widest, width_of(tl_json_get_text(part, "name", "")) + STATE_WIDTH);
        json_array_foreach(json_object_get(stream, "links"), at, part)
            widest = TL_MAX(widest, name_ends(part, true, &ends));
    }
    return widest;
}

// An error ends with what to do next, so it is folded and not cut.
static void add_folded(struct table *table, const char *text)
{
    while (*text) {
        size_t left = strlen(text), size = TL_MAX(bytes_that_fit(text, left, table->width), (size_t)1);
        const char *space = size < left ? memrchr(text, ' ', size + 1) : NULL;
        tl_buffer_add(&table->line, text, space ? (size_t)(space - text) : size);
        end_line(table, YELLOW);
        text = space ? space + 1 : text + size;
    }
}

void tl_top_add_tables(struct tl_buffer *out, const json_t *measurement, int width, bool has_colour)
{
    const json_t *streams = json_object_get(measurement, "streams");
    struct table table = {.out = out, .width = width > 0 ? width : INT_MAX, .has_colour = has_colour};
    table.columns = TL_MIN(TL_MAX(table.width - NARROWEST_NAME, 0) / COLUMN_WIDTH, COLUMNS);
    int room = TL_MAX(table.width - table.columns * COLUMN_WIDTH, NARROWEST_NAME), widest = widest_name(streams);
    table.name_width = TL_MIN(widest, room);

    if (!json_array_size(streams))
        add_folded(&table, tl_json_get_text(measurement, "error", "no stream is loaded"));
    for (size_t i = 0; i < json_array_size(streams); i++) {
        tl_buffer_add_text(out, i ? "\n" : "");
        add_stream(&table, json_array_get(streams, i));
    }
    tl_buffer_free(&table.line);
}
