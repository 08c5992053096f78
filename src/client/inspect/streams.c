// What the runtime holds: `streams` and `graph`.
#include <string.h>
#include <unistd.h>

#include "client/call.h"
#include "client/inspect/meter.h"
#include "wire/kept.h"

static json_t *stored_row(const json_t *kept)
{
    const char *damage = tl_json_get_text(kept, "damage", NULL);
    return json_pack("{sssssnss?ss?sb}", "name", tl_json_get_text(kept, "name", ""), "state",
                     damage ? "failed" : "stopped", "node_count", "project_directory", tl_kept_project(kept),
                     "failed_because", damage, "starts_with_runtime", !damage && !tl_json_get_bool(kept, "stopped"));
}

static int list_stored(struct tl_call *call, struct tl_error *err)
{
    json_auto_t *stored = tl_kept_list(err);
    if (!stored)
        return -1;
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(stored); i++)
        if (json_array_append_new(rows, stored_row(json_array_get(stored, i))) < 0)
            return tl_fail(err, "out of memory for the list of streams");
    tl_call_note(call, "no runtime is running; %s, %s and %s launch one", TL_NEXT_STEP(call->caller, "run", {0}),
                 TL_NEXT_STEP(call->caller, "dev", {0}), TL_NEXT_STEP(call->caller, "start", {0}));
    return tl_call_answer(call, json_pack("{snsO}", "runtime", "streams", rows), err);
}

static int list_streams(struct tl_call *call, struct tl_error *err)
{
    int status = TL_RUNTIME_LOST;
    // A runtime that is just exiting may still take a connection.
    for (int tries = 0; status == TL_RUNTIME_LOST && tries < 3; tries++)
        status = tl_call_ask(call, json_pack("{ss}", "op", "streams"), &call->result, err);
    return status == TL_NO_RUNTIME ? list_stored(call, err) : status;
}

static const struct tl_option streams_options[] = {
    {.name = "json", .terminal_only = true, .help = "Print JSON, with the runtime's ID, pid and version"},
    {0},
};

const struct tl_operation tl_streams_operation = {
    .usage = {.name = "streams",
              .summary = "List the streams, in the order loaded",
              .details = "A stream is `attached` (it ends with its command), `kept`, `stopped`, or `failed` (kept, but "
                         "it could not be loaded again). With no runtime, the stored streams are listed as `stopped`, "
                         "and in JSON `starts_with_runtime` tells those that were running.",
              .examples = "tatolab streams\n"
                          "tatolab streams --json | jq -r '.streams[].name'",
              .options = streams_options},
    .run = list_streams,
};

static bool is_stored(const char *stream)
{
    char path[PATH_MAX];
    return tl_kept_path(path, stream, NULL) == 0 && access(path, F_OK) == 0;
}

static int show_graph(struct tl_call *call, struct tl_error *err)
{
    // A drawing shows rates, and those take two looks.
    if (strcmp(tl_call_text(call, "format"), "json") != 0)
        return tl_meter_once(call, err);
    char name[TL_NAME_SIZE];
    const char *stream = tl_call_name(call, "stream", name);
    int status = tl_call_ask(call, json_pack("{ssss*}", "op", "graph", "stream", stream), &call->result, err);
    if (status == TL_NO_RUNTIME && stream && is_stored(stream))
        tl_fail(err, "cannot show the stream %s: no runtime is running. Start it with %s", stream,
                TL_NEXT_STEP(call->caller, "start", {"stream", stream}));
    else if (status == TL_NO_RUNTIME && stream)
        tl_fail(err, "cannot show the stream %s: %s", stream, err->message);
    return status;
}

static const struct tl_option graph_options[] = {
    {.name = "stream", .type = TL_OPTION_TEXT, .value_name = "STREAM", .help = "Show only this stream's graph"},
    {.name = "format",
     .type = TL_OPTION_TEXT,
     .value_name = "FORMAT",
     .fallback = "json",
     .choices = (const char *const[]){"json", "dot", "mermaid", NULL},
     .terminal_only = true,
     .help = "How to print it. A drawing takes a second, to measure the rates"},
    {0},
};

const struct tl_operation tl_graph_operation = {
    .usage = {.name = "graph",
              .summary = "Show nodes and links, with their states and counters",
              .details = "On every link, sent = received + dropped + queued, also while its reader is stuck or dead.",
              .examples = "tatolab graph --stream porch\n"
                          "tatolab graph --format dot | dot -Tsvg >streams.svg\n"
                          "tatolab graph --stream porch | jq '.links[] | select(.state != \"wired\")'",
              .options = graph_options},
    .run = show_graph,
};
