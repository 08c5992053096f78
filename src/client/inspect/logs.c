// `logs`: a stream's records, from its files, through the filters.
#include <string.h>

#include "base/text.h"
#include "client/inspect/log_walk.h"
#include "wire/log_record.h"

#define DONE 1

struct reading {
    const struct tl_call *call;
    int level;
    const char *source;
    const char *processor;
    char node[TL_NAME_SIZE]; // `processor` as a name
    bool intercepted_only;
    int64_t since_ns;

    int64_t left;   // records to go
    bool in_damage; // a run of damaged lines gets one note
    json_t *nodes;  // the names that were seen, as keys
};

static bool has_text(const json_t *object, const char *key, const char *text)
{
    return strcmp(tl_json_get_text(object, key, ""), text) == 0;
}

static bool is_from_processor(const struct reading *reading, const json_t *record)
{
    return has_text(record, "processor_id", reading->processor) || has_text(record, "node", reading->node);
}

static bool passes(const struct reading *reading, const json_t *record)
{
    return tl_level_from_name(tl_json_get_text(record, "level", "")) >= reading->level &&
           tl_json_get_int(record, "host_ts", 0) >= reading->since_ns &&
           (!reading->source || has_text(record, "source", reading->source)) &&
           (!reading->processor || is_from_processor(reading, record)) &&
           (!reading->intercepted_only || tl_json_get_bool(record, "intercepted"));
}

// Parsing a line takes ten times as long as this.
static bool is_below_level(const struct reading *reading, const char *line, size_t size)
{
    return reading->level > TL_TRACE && tl_log_record_peek_level(line, size) < reading->level;
}

static int emit_record(void *user, const char *line, size_t size, bool is_whole, struct tl_error *err)
{
    struct reading *reading = user;
    if (is_below_level(reading, line, size)) {
        reading->in_damage = false;
        return 0;
    }
    json_auto_t *record = tl_log_record_parse(line, size);
    if (!record && is_whole && !reading->in_damage)
        tl_call_note(reading->call, "skipped a damaged part of the log, which begins: %.*s",
                     (int)tl_utf8_cut(line, size, 60), line);
    reading->in_damage = !record;
    if (!record || !passes(reading, record))
        return 0;
    int status = tl_call_emit(reading->call, (struct tl_item){record, line, size}, err);
    return status == 0 && --reading->left == 0 ? DONE : status;
}

static int count_record(void *user, const char *line, size_t size, bool is_whole, struct tl_error *err)
{
    (void)is_whole, (void)err;
    struct reading *reading = user;
    json_auto_t *record = is_below_level(reading, line, size) ? NULL : tl_log_record_parse(line, size);
    return record && passes(reading, record) && --reading->left <= 0 ? DONE : 0;
}

static int look_for_processor(void *user, const char *line, size_t size, bool is_whole, struct tl_error *err)
{
    (void)is_whole, (void)err;
    struct reading *reading = user;
    json_auto_t *record = tl_log_record_parse(line, size);
    json_object_set_new(reading->nodes, tl_json_get_text(record, "node", NULL), json_true());
    return is_from_processor(reading, record) ? DONE : 0;
}

static bool is_in_graph(struct reading *reading, const char *stream)
{
    struct tl_error ignored;
    json_auto_t *graph = NULL;
    tl_call_ask(reading->call, json_pack("{ssss}", "op", "graph", "stream", stream), &graph, &ignored);
    const json_t *nodes = json_object_get(graph, "nodes");
    const json_t *named = tl_json_find_named(nodes, &(struct tl_choices){.typed = reading->node});
    if (named)
        tl_text_copy(reading->node, sizeof reading->node, tl_json_get_text(named, "name", ""));
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (has_text(node, "id", reading->processor) || has_text(node, "name", reading->node))
            return true;
        json_object_set_new(reading->nodes, tl_json_get_text(node, "name", NULL), json_true());
    }
    return false;
}

// A mistyped node would otherwise look like one that has nothing to say.
static int check_processor(struct reading *reading, const struct tl_log_source *source, struct tl_error *err)
{
    json_auto_t *nodes = reading->nodes = json_object();
    if (source->is_in_runtime && is_in_graph(reading, source->stream))
        return 0;
    TL_AUTO_LOG_WALK struct tl_log_walk walk =
        TL_LOG_WALK_INIT(source, reading->call->caller->cancel_fd, reading->since_ns ? 1 : 0);
    int status = tl_log_walk_start(&walk, err);
    if (status == 0)
        status = tl_log_walk_read(&walk, (struct tl_line_visitor){look_for_processor, reading}, err);
    if (status != 0)
        return TL_MIN(status, 0);

    struct tl_choices choices = {.typed = reading->node};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(nodes, name, value)
        tl_choices_add(&choices, name);
    return tl_fail(err, "this log has no node with the name or ID %.200s. Its nodes: %s", reading->processor,
                   tl_choices_text(&choices));
}

static struct reading read_filters(const struct tl_call *call)
{
    const char *level = tl_call_text(call, "level"), *source = tl_call_text(call, "source");
    if (level && strcmp(level, "warning") == 0)
        level = "warn";
    int64_t age_ns = tl_call_duration(call, "since"), now_ns = tl_to_wall_ns(tl_now_ns());
    struct reading reading = {
        .call = call,
        .level = level ? tl_level_from_name(level) : -1,
        .source = source && strcmp(source, "runtime") == 0 ? "rust" : source,
        .processor = tl_call_text(call, "processor"),
        .intercepted_only = tl_call_flag(call, "intercepted_only"),
        .since_ns = age_ns ? TL_MAX(now_ns - age_ns, 1) : 0,
    };
    tl_call_name(call, "processor", reading.node);
    return reading;
}

// The last records are found from the end, so neither time nor memory grows with the log.
static int go_to_last(struct tl_log_walk *walk, struct reading *reading, int64_t count, struct tl_error *err)
{
    reading->left = count;
    return tl_log_walk_back(walk, (struct tl_line_visitor){count_record, reading}, err);
}

static int read_records(struct tl_call *call, struct tl_error *err)
{
    struct reading reading = read_filters(call);
    struct tl_log_source source;
    int status = tl_log_source_find(call, &source, err);
    if (status == 0 && reading.processor)
        status = check_processor(&reading, &source, err);
    if (status < 0)
        return status;

    bool follows = tl_call_flag(call, "follow");
    int64_t count = tl_json_get_int(call->arguments, "count", INT64_MAX);
    TL_AUTO_LOG_WALK struct tl_log_walk walk = TL_LOG_WALK_INIT(&source, call->caller->cancel_fd, reading.since_ns);
    status = tl_log_walk_start(&walk, err);
    if (status == 0 && walk.lines.fd < 0)
        tl_call_note(call, "%s has no log in %s", source.stream, source.folder);
    if (status == 0 && count == INT64_MAX && !reading.since_ns && walk.files.count && walk.file.part > 1 &&
        walk.file.part != TL_LOG_LAST_PART)
        tl_call_note(call, "the first %ju files of this log were deleted to make room, with any errors in them",
                     (uintmax_t)walk.file.part - 1);
    if (status == 0 && count != INT64_MAX)
        status = count ? go_to_last(&walk, &reading, count, err) : tl_log_walk_skip(&walk, err);
    if (status < 0 || (count == 0 && !follows))
        return status;

    reading.left = follows ? INT64_MAX : count;
    struct tl_line_visitor visitor = {emit_record, &reading};
    status = follows ? tl_log_walk_follow(&walk, visitor, err) : tl_log_walk_read(&walk, visitor, err);
    return TL_MIN(status, 0);
}

static int list_logs(struct tl_call *call, struct tl_error *err)
{
    static const char *const for_records[] = {"follow",           "level", "source", "processor",
                                              "intercepted_only", "since", "count"};
    for (size_t i = 0; i < TL_LENGTH(for_records); i++)
        if (tl_call_was_given(call, for_records[i]))
            return tl_call_misused(err, "--list names whole logs: it takes no filter, and does not follow");
    call->result = tl_log_catalogue(err);
    if (call->result && !json_array_size(json_object_get(call->result, "logs")))
        tl_call_note(call, "this folder has no logs: run the command in a project whose stream has run");
    return call->result ? 0 : -1;
}

static int logs(struct tl_call *call, struct tl_error *err)
{
    if (tl_call_was_given(call, "stream") + tl_call_was_given(call, "name") + tl_call_was_given(call, "list") != 1)
        return tl_call_misused(err, "give one of --stream STREAM, a log's NAME, or --list");
    return tl_call_flag(call, "list") ? list_logs(call, err) : read_records(call, err);
}

static const struct tl_option options[] = {
    {.name = "name",
     .type = TL_OPTION_PATH,
     .value_name = "NAME",
     .positional = true,
     .help = "A name from `--list`, a file, or a stream's name for its newest log in this folder"},
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .help = "Read this stream's latest load, from any folder"},
    {.name = "list", .help = "List the logs of the project in this folder, newest first"},
    {.name = "follow", .letter = 'f', .help = "Go on printing records as they come, through reloads and rotation"},
    {.name = "level",
     .type = TL_OPTION_TEXT,
     .value_name = "LEVEL",
     .choices = (const char *const[]){"trace", "debug", "info", "warn", "warning", "error", NULL},
     .help = "Only this level and above"},
    {.name = "source",
     .type = TL_OPTION_TEXT,
     .value_name = "SOURCE",
     .choices = (const char *const[]){"python", "rust", "runtime", NULL},
     .help = "Only Python nodes, or only the runtime and native nodes"},
    {.name = "processor", .type = TL_OPTION_TEXT, .value_name = "NODE", .help = "Only this node, by its name or ID"},
    {.name = "intercepted_only", .help = "Only what nodes wrote to stdout and stderr"},
    {.name = "since",
     .type = TL_OPTION_SECONDS,
     .value_name = "TIME",
     .help = "Only the last `30s`, `10m`, `2h` or `7d`, reaching into earlier loads"},
    {.name = "count",
     .letter = 'n',
     .type = TL_OPTION_COUNT,
     .value_name = "N",
     .max = TL_MAX_COUNT,
     .help = "Only the last N records that pass the filters"},
    {.name = "json", .terminal_only = true, .help = "Print the records as they are stored, one JSON object a line"},
    {0},
};

const struct tl_operation tl_logs_operation = {
    .usage = {.name = "logs",
              .summary = "Read or follow what a stream logged",
              .details =
                  "Give one of `--stream`, a name, or `--list`. Filters combine. Logs are files in the project's "
                  "`.streamlib/logs/`, so in that project they can be read after the stream has ended, and with "
                  "no runtime.",
              .examples = "tatolab logs --stream porch -f\n"
                          "tatolab logs --stream porch --level warn --since 1h\n"
                          "tatolab logs --list",
              .options = options},
    .run = logs,
};
