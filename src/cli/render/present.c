#include "cli/render/present.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "base/util.h"
#include "cli/render/figure.h"
#include "cli/render/log_format.h"
#include "cli/render/output.h"
#include "cli/render/table.h"
#include "wire/json.h"

void tl_print_json(const json_t *arguments, const json_t *result)
{
    (void)arguments;
    tl_out_json(result);
}

static void print_list(const json_t *items, json_t *header, json_t *(*row_of)(const json_t *item))
{
    json_t *rows = json_pack("[o]", header);
    for (size_t i = 0; i < json_array_size(items); i++)
        tl_out()->failed |= json_array_append_new(rows, row_of(json_array_get(items, i))) < 0;
    tl_print_table(rows);
}

static json_t *stream_row(const json_t *stream)
{
    int64_t nodes = tl_json_get_int(stream, "node_count", -1);
    return json_pack("[O?O?o?O?]", json_object_get(stream, "name"), json_object_get(stream, "state"),
                     nodes < 0 ? NULL : json_sprintf("%jd", (intmax_t)nodes),
                     json_object_get(stream, "project_directory"));
}

void tl_print_streams(const json_t *arguments, const json_t *result)
{
    if (tl_json_get_bool(arguments, "json")) {
        tl_out_json(result);
        return;
    }
    const json_t *streams = json_object_get(result, "streams");
    print_list(streams, json_pack("[ssss]", "NAME", "STATE", "NODES", "PROJECT"), stream_row);
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *stream = json_array_get(streams, i);
        const char *cause = tl_json_get_text(stream, "failed_because", NULL);
        if (cause)
            tl_eprint("%s failed: %s", tl_json_get_text(stream, "name", ""), cause);
        if ((cause = tl_json_get_text(stream, "not_stored_because", NULL)))
            tl_eprint("warning: %s is not stored as it is now. The runtime keeps trying: %s",
                      tl_json_get_text(stream, "name", ""), cause);
    }
}

static json_t *size_text(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB"};
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < TL_LENGTH(units); unit++)
        size /= 1024;
    return json_sprintf("%.1f %s", size, units[unit]);
}

static json_t *log_row(const json_t *log)
{
    char loaded[TL_TIME_TEXT_SIZE];
    tl_format_time(tl_json_get_int(log, "loaded_ms", 0) / 1000, true, loaded);
    return json_pack("[OOso]", json_object_get(log, "name"), json_object_get(log, "stream"), loaded,
                     size_text(tl_json_get_int(log, "bytes", 0)));
}

void tl_print_log_list(const json_t *arguments, const json_t *result)
{
    if (tl_json_get_bool(arguments, "json"))
        tl_out_json(result);
    else
        print_list(json_object_get(result, "logs"), json_pack("[ssss]", "NAME", "STREAM", "LOADED", "SIZE"), log_row);
}

static void warn_of_failed_nodes(const json_t *result)
{
    const char *stream = tl_json_get_text(result, "stream", ""), *node = NULL;
    json_t *failed = json_object_get(result, "failed_nodes"), *reason = NULL;
    json_object_foreach(failed, node, reason) {
        tl_eprint("warning: node %s failed: %s", node,
                  json_is_string(reason) ? json_string_value(reason) : "see its log");
        tl_eprint("The stream stays, and the node is being retried. See `tatolab logs --stream %s --processor %s`.",
                  stream, node);
    }
}

void tl_print_done(const char *verb, const json_t *result)
{
    const char *stream = tl_json_get_text(result, "stream", ""), *node = tl_json_get_text(result, "node", "");
    tl_out_printf("%s %s%s%s\n", verb, stream, *node ? "/" : "", node);
    if (json_object_get(result, "replaced"))
        tl_eprint("It replaces %s, which this command had kept under its function's old name.",
                  tl_json_get_text(result, "replaced", ""));
    warn_of_failed_nodes(result);
}

void tl_print_changes(const json_t *arguments, const json_t *result)
{
    (void)arguments;
    const char *node = NULL;
    json_t *how = NULL;
    json_object_foreach(json_object_get(result, "changed"), node, how)
        tl_out_printf("set %s/%s (%s)\n", tl_json_get_text(result, "stream", ""), node,
                      json_is_string(how) ? json_string_value(how) : "");
    warn_of_failed_nodes(result);
}

void tl_print_kept(const json_t *arguments, const json_t *result)
{
    (void)arguments;
    const char *stream = tl_json_get_text(result, "stream", "");
    tl_print_done("started", result);
    tl_eprint("It is kept until `tatolab rm %s`. Follow it with `tatolab logs --stream %s -f`.", stream, stream);
}

void tl_print_level(const json_t *arguments, const json_t *result)
{
    (void)arguments;
    tl_out_printf("%s/%s/%s is %s\n", tl_json_get_text(result, "stream", ""), tl_json_get_text(result, "node", ""),
                  tl_json_get_text(result, "port", ""), tl_json_get_text(result, "level", ""));
}

bool tl_print_json_line(const json_t *arguments, const struct tl_item *item)
{
    (void)arguments;
    tl_json_add(tl_out(), item->value);
    tl_out_text("\n");
    return tl_out_flush();
}

// A program needs the exact bytes, and a terminal must not act on them.
static void print_line(const char *text, size_t size)
{
    static int is_terminal = -1;
    if (is_terminal < 0)
        is_terminal = isatty(STDOUT_FILENO);
    if (is_terminal)
        tl_text_add_printable(tl_out(), text, size, "\\n");
    else
        tl_buffer_add(tl_out(), text, size);
    tl_out_text("\n");
}

bool tl_print_record(const json_t *arguments, const struct tl_item *item)
{
    if (tl_json_get_bool(arguments, "json"))
        print_line(item->line, item->line_size);
    else
        tl_print_record_text(item->value, true);
    return tl_json_get_bool(arguments, "follow") ? tl_out_flush() : tl_out_flush_if_full();
}

bool tl_print_path(const json_t *arguments, const struct tl_item *item)
{
    (void)arguments;
    const json_t *path = json_object_get(item->value, "path");
    print_line(json_string_value(path), json_string_length(path));
    return tl_out_flush();
}

bool tl_print_session_item(const json_t *arguments, const struct tl_item *item)
{
    (void)arguments;
    const json_t *records = json_object_get(item->value, "records");
    if (!records)
        tl_eprint_error(tl_json_get_text(item->value, "error", ""));
    for (size_t i = 0; i < json_array_size(records); i++)
        tl_print_record_text(json_array_get(records, i), false);
    return !records || tl_out_flush();
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool tl_print_progress(const json_t *arguments, const struct tl_item *item)
{
    (void)arguments;
    char line[128];
    snprintf(line, sizeof line, "%.0f s, %.0f bags, %.0f dropped, %.1f MB", number(item->value, "elapsed_ns") / 1e9,
             number(item->value, "written"), number(item->value, "dropped"), number(item->value, "bytes") / 1e6);
    tl_set_status_line(line);
    return true;
}

void tl_print_recorded(const json_t *arguments, const json_t *result)
{
    tl_out_printable(tl_json_get_text(arguments, "out", ""));
    tl_out_printf(": %.0f bags written, %.0f dropped, %.1f MB\n", number(result, "written"), number(result, "dropped"),
                  number(result, "bytes") / 1e6);
}

void tl_print_exported(const json_t *arguments, const json_t *result)
{
    tl_out_printable(tl_json_get_text(arguments, "out", ""));
    tl_out_printf(": %.0f bags, %.0f frames, %.1f MB\n", number(result, "bags"), number(result, "frames"),
                  number(result, "bytes") / 1e6);
}

void tl_print_repro(const json_t *arguments, const json_t *result)
{
    tl_out_printable(tl_json_get_text(arguments, "out", ""));
    double bags = number(result, "bags"), frames = number(result, "frames");
    tl_out_printf(": %.0f bag%s, %.0f frame%s\n", bags, bags == 1 ? "" : "s", frames, frames == 1 ? "" : "s");
    tl_eprint("That call failed %s ago: %s", tl_figure_duration(json_object_get(result, "age_ns")).text,
              tl_json_get_text(result, "reason", ""));
    tl_eprint("Run the file with pytest, in the project's environment.");
}

bool tl_print_prompt(const json_t *arguments, const struct tl_item *item)
{
    (void)arguments;
    const json_t *text = json_object_get(item->value, "text");
    tl_text_add_printable(tl_out(), json_string_value(text), json_string_length(text), "\n");
    return tl_out_flush();
}

void tl_print_joined(const json_t *arguments, const json_t *result)
{
    (void)arguments;
    tl_out_printf("joined %s as %s\n", tl_json_get_text(result, "url", ""), tl_json_get_text(result, "machine", ""));
}

void tl_print_left(const json_t *arguments, const json_t *result)
{
    (void)arguments;
    tl_out_printf("left %s\n", tl_json_get_text(result, "url", "the server"));
}

static void add_machine_rows(json_t *rows, const json_t *machine)
{
    const char *name = tl_json_get_text(machine, "name", "");
    const char *here = tl_json_get_bool(machine, "this_machine") ? " (this one)" : "";
    const json_t *outputs = json_object_get(machine, "outputs");
    if (json_object_get(machine, "error"))
        tl_eprint("%s", tl_json_get_text(machine, "error", ""));
    if (json_object_get(machine, "unlisted"))
        tl_eprint("%s has %jd more outputs than fit in its answer", name,
                  (intmax_t)tl_json_get_int(machine, "unlisted", 0));
    if (!json_array_size(outputs))
        json_array_append_new(rows, json_pack("[s+s]", name, here, "-"));
    for (size_t i = 0; i < json_array_size(outputs); i++)
        json_array_append_new(
            rows, json_pack("[s+s++]", name, here, name, "/", json_string_value(json_array_get(outputs, i))));
}

bool tl_print_machines(const json_t *arguments, const struct tl_item *item)
{
    const json_t *machines = json_object_get(item->value, "machines");
    if (tl_json_get_bool(arguments, "json")) {
        tl_out_json(item->value);
    } else if (!json_is_null(json_object_get(item->value, "server"))) {
        json_t *rows = json_pack("[[ss]]", "MACHINE", "PUBLIC OUTPUT");
        for (size_t i = 0; i < json_array_size(machines); i++)
            add_machine_rows(rows, json_array_get(machines, i));
        tl_print_table(rows);
    }
    return true;
}
