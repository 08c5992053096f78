// How `history` and `trace` print: sparklines, and waterfalls.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/render/figure.h"
#include "cli/render/output.h"
#include "cli/render/present.h"
#include "client/inspect/history.h"

#define SPARK_WIDTH 40
#define BAR_WIDTH 32

struct line {
    int column;
    const char *title;
    struct tl_figure (*format)(const json_t *value);
};

// Of nanoseconds in each second.
static struct tl_figure figure_percent(const json_t *value)
{
    struct tl_figure figure;
    double percent = json_number_value(value) / 1e7;
    snprintf(figure.text, sizeof figure.text, "%.*f%%", percent < 10, percent);
    return figure;
}

static const struct line node_lines[] = {
    {TL_CALLS, "calls/s", tl_figure_count},
    {TL_LONGEST_CALL, "longest call", tl_figure_duration},
    {TL_CPU, "CPU", figure_percent},
    {TL_CPU_WAIT, "wait for a core", figure_percent},
    {TL_MEMORY, "memory", tl_figure_bytes},
    {TL_BLOCKED, "held up", figure_percent},
    {TL_MISSED_TICKS, "missed ticks/s", tl_figure_count},
    {TL_ERRORS, "exceptions/s", tl_figure_count},
    {TL_LOGGED_ERRORS, "error logs/s", tl_figure_count},
    {TL_FAILURES, "failures/s", tl_figure_count},
    {0},
};

static const struct line link_lines[] = {
    {TL_SENT, "sent/s", tl_figure_count},
    {TL_DROPPED, "dropped/s", tl_figure_count},
    {TL_QUEUED, "queued", tl_figure_count},
    {TL_LATENCY, "worst latency", tl_figure_duration},
    {0},
};

static void print_sparkline(const struct line *line, const json_t *values)
{
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const json_t *peak = NULL, *value = NULL;
    size_t index = 0;
    json_array_foreach(values, index, value)
        peak = json_number_value(value) > json_number_value(peak) ? value : peak;
    if (!peak)
        return;
    tl_out_printf("  %-16s", line->title);
    json_array_foreach(values, index, value)
        tl_out_text(bars[(size_t)ceil(8 * json_number_value(value) / json_number_value(peak))]);
    tl_out_printf("  now %-7s peak %s\n", line->format(value).text, line->format(peak).text);
}

static void print_sparklines(const json_t *part, const struct line *lines, const struct tl_history_column *columns,
                             struct tl_history_steps steps)
{
    for (const struct line *line = lines; line->title; line++) {
        json_auto_t *values = tl_history_resample(json_object_get(part, "series"), &columns[line->column], steps);
        print_sparkline(line, values);
    }
}

void tl_print_history(const json_t *arguments, const json_t *result)
{
    if (tl_json_get_bool(arguments, "json")) {
        tl_out_json(result);
        return;
    }
    struct tl_history_steps steps = tl_history_steps(result, SPARK_WIDTH);
    tl_out_printf("%s: the last %jd s, at %jd s a mark\n", tl_json_get_text(result, "stream", ""),
                  (intmax_t)steps.count * steps.seconds_each, (intmax_t)steps.seconds_each);
    const json_t *part = NULL;
    size_t index = 0;
    json_array_foreach(json_object_get(result, "nodes"), index, part) {
        tl_out_printf("\n%s\n", tl_json_get_text(part, "name", ""));
        print_sparklines(part, node_lines, tl_node_columns, steps);
    }
    json_array_foreach(json_object_get(result, "links"), index, part) {
        tl_out_printf("\n%s -> %s\n", tl_json_get_text(part, "source", ""), tl_json_get_text(part, "target", ""));
        print_sparklines(part, link_lines, tl_link_columns, steps);
    }
}

static int name_hop(const json_t *hop, char name[TL_ADDRESS_SIZE])
{
    int size = snprintf(name, (size_t)TL_ADDRESS_SIZE, "%s/%s", tl_json_get_text(hop, "stream", ""),
                        tl_json_get_text(hop, "node", ""));
    if (json_object_get(hop, "replica"))
        size += snprintf(name + size, (size_t)(TL_ADDRESS_SIZE - size), " #%jd",
                         (intmax_t)tl_json_get_int(hop, "replica", 0));
    return size;
}

// Draws on from `*column` to where `time_ns` lies.
static void draw_to(const char *mark, int64_t time_ns, int64_t total_ns, int *column)
{
    for (int end = (int)lround(BAR_WIDTH * (double)time_ns / (double)TL_MAX(total_ns, 1)); *column < end; ++*column)
        tl_out_text(mark);
}

static void print_waterfall(const json_t *trace)
{
    const json_t *hops = json_object_get(trace, "hops"), *hop = NULL;
    char name[TL_ADDRESS_SIZE];
    size_t index = 0;
    int width = (int)strlen("999ms total");
    json_array_foreach(hops, index, hop) {
        int size = tl_text_width(name, (size_t)name_hop(hop, name));
        width = TL_MAX(width, size);
    }
    int64_t total_ns = tl_json_get_int(trace, "total_ns", 0), time_ns = 0;
    snprintf(name, sizeof name, "%s total", tl_figure_duration(json_object_get(trace, "total_ns")).text);
    tl_out_printf("%-*s  WAIT ░  WORK █\n", width + 2, name);
    if (json_object_get(trace, "truncated"))
        tl_out_printf("  (%s)\n", tl_json_get_text(json_object_get(trace, "truncated"), "message", ""));
    json_array_foreach(hops, index, hop) {
        int size = name_hop(hop, name);
        tl_out_printf("  %-*s  %6s  %6s  ", width + size - tl_text_width(name, (size_t)size), name,
                      tl_figure_duration(json_object_get(hop, "wait_ns")).text,
                      tl_figure_duration(json_object_get(hop, "work_ns")).text);
        int column = 0;
        draw_to(" ", time_ns, total_ns, &column);
        int first = column;
        draw_to("░", time_ns += tl_json_get_int(hop, "wait_ns", 0), total_ns, &column);
        draw_to("█", time_ns += tl_json_get_int(hop, "work_ns", 0), total_ns, &column);
        tl_out_text(column == first ? "▏\n" : "\n");
    }
}

void tl_print_traces(const json_t *arguments, const json_t *result)
{
    const json_t *traces = json_object_get(result, "traces");
    if (tl_json_get_bool(arguments, "json"))
        tl_out_json(result);
    for (size_t i = 0; !tl_json_get_bool(arguments, "json") && i < json_array_size(traces); i++) {
        tl_out_text(i ? "\n" : "");
        print_waterfall(json_array_get(traces, i));
    }
}
