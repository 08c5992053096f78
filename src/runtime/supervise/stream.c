// A stream's life: taking a graph, starting it, and giving it up.
#include "runtime/supervise/stream.h"

#include <string.h>

#include "base/heap.h"
#include "runtime/control/programs.h"
#include "runtime/inspect/failed_call.h"
#include "runtime/inspect/history.h"
#include "runtime/plan/change.h"
#include "runtime/plan/load.h"
#include "runtime/plan/reload.h"
#include "runtime/plan/store.h"
#include "runtime/remote/bridge.h"
#include "runtime/supervise/wiring.h"
#include "wire/json.h"
#include "wire/secrets_json.h"

// A disk that hangs must not keep a stream from ending.
#define LONGEST_FLUSH_NS (5 * TL_SECOND)
#define STRICT_PERIOD_NS (50 * TL_MILLISECOND)

struct tl_stream *tl_stream_create(struct tl_runtime *runtime, const char *name, enum tl_mode mode,
                                   struct tl_error *err)
{
    size_t count = 0;
    TL_EACH(other, runtime->streams)
        count++;
    if (count >= TL_MAX_STREAMS) {
        tl_fail_as(err, TL_ERR_STREAM_LIMIT, "the runtime is at its limit of %d streams", TL_MAX_STREAMS);
        return NULL;
    }
    struct tl_stream *stream = tl_calloc(1, sizeof *stream);
    if (!stream || !(stream->levels = json_object())) {
        tl_fail_errno(err, "cannot make the stream %s", name);
        free(stream);
        return NULL;
    }
    stream->runtime = runtime;
    stream->mode = mode;
    tl_text_copy(stream->name, sizeof stream->name, name);
    TL_APPEND(runtime->streams, stream);
    return stream;
}

static void destroy(struct tl_stream *stream)
{
    TL_REMOVE(stream->runtime->streams, stream);
    tl_runtime_mark_dirty(stream->runtime);
    tl_changes_free(stream);
    tl_stream_answer_waiters(stream, true);
    tl_graph_free(&stream->graph);
    json_decref(stream->levels);
    free(stream->failure);
    free(stream->refused_load);
    free(stream->store_failure);
    free(stream->unstored_because);
    free(stream);
}

// A kept stream has its former spelling until it has been loaded again.
static bool will_be_named(const struct tl_stream *stream, const char *name)
{
    const json_t *plan = stream->graph.plan ? stream->graph.plan->json : NULL;
    const char *function = tl_json_get_text(plan, "function", tl_json_get_text(plan, "name", ""));
    char given[TL_NAME_SIZE];
    tl_name_cast(tl_json_get_text(stream->graph.recipe, "name", function), given);
    return strcmp(given, name) == 0 && tl_name_was(name, stream->name);
}

struct tl_stream *tl_stream_find(const struct tl_runtime *runtime, const char *name, struct tl_error *err)
{
    TL_EACH(stream, runtime->streams)
        if (strcmp(stream->name, name) == 0)
            return stream;
    if (!err)
        return NULL;
    struct tl_choices choices = {.typed = name};
    TL_EACH(stream, runtime->streams)
        tl_choices_add(&choices, stream->name);
    TL_EACH(stream, runtime->streams)
        if (stream->name == choices.respelled || will_be_named(stream, name))
            return stream;
    tl_fail_as(err, TL_ERR_NO_STREAM, "there is no stream named %s. The streams: %s", name, tl_choices_text(&choices));
    return NULL;
}

void tl_stream_set_failure(struct tl_stream *stream, const char *why)
{
    free(stream->failure);
    stream->failure = why ? tl_strdup(why) : NULL;
}

json_t *tl_stream_show(const struct tl_stream *stream, const char *text)
{
    return tl_secrets_hide_text(stream->graph.plan ? &stream->graph.plan->secrets : NULL, text, TL_TEXT_ANY);
}

// With no `successor`, every node leaves.
static void choose_leavers(struct tl_stream *stream, const struct tl_graph *successor)
{
    const struct tl_graph *graph = &stream->graph;
    bool is_untouched = successor && stream->mode == TL_MODE_DEV && tl_reload_changes_nothing(graph, successor);
    for (size_t i = 0; graph->nodes && i < graph->plan->node_count; i++) {
        struct tl_node *node = graph->nodes[i];
        struct tl_error why;
        if (node->is_leaving || (is_untouched && node->has_finished) ||
            (successor && tl_reload_check_node(graph, node, successor, &why) == 0))
            continue;
        if (successor && stream->mode == TL_MODE_DEV)
            node->restart_reason = tl_strdup(why.message);
        node->is_leaving = true;
        stream->leaving_since_ns = tl_now_ns();
    }
    tl_reload_match_links(graph, stream->upcoming.nodes ? &stream->upcoming : NULL);
    tl_runtime_mark_dirty(stream->runtime);
}

void tl_stream_replace(struct tl_stream *stream, struct tl_graph *graph, bool afresh)
{
    tl_graph_free(&stream->upcoming);
    stream->upcoming = *graph;
    *graph = (struct tl_graph){0};
    stream->ending = NULL;
    stream->retry_ns = stream->retry_backoff_ns = 0;
    tl_stream_set_failure(stream, NULL);
    free(stream->refused_load);
    stream->refused_load = NULL;
    choose_leavers(stream, afresh ? NULL : &stream->upcoming);
}

void tl_stream_end(struct tl_stream *stream, const char *because)
{
    tl_loads_cancel(stream->runtime, stream, NULL);
    stream->retry_ns = stream->retry_backoff_ns = 0;
    // A kept stream that never got to run still has to be stored.
    if (stream->upcoming.plan && !stream->graph.nodes) {
        tl_graph_unload(&stream->upcoming);
        tl_graph_free(&stream->graph);
        stream->graph = stream->upcoming;
        stream->upcoming = (struct tl_graph){0};
    }
    if (stream->upcoming.plan)
        tl_stream_refuse_waiters(stream, "the stream was stopped before its new graph could start");
    tl_graph_free(&stream->upcoming);
    stream->ending = stream->ending ? stream->ending : because;
    choose_leavers(stream, NULL);
}

void tl_stream_stop(struct tl_stream *stream, bool and_remove)
{
    tl_stream_end(stream, "stopped");
    stream->is_stopped = true;
    stream->is_removed |= and_remove;
    stream->is_unstored = stream->mode == TL_MODE_KEPT;
    if (stream->mode == TL_MODE_KEPT && stream->graph.recipe)
        tl_stream_set_failure(stream, NULL);
}

static void open_journal(struct tl_stream *stream)
{
    tl_journal_close(stream->journal);
    stream->journal = tl_journal_open(stream->runtime, tl_json_get_text(stream->graph.recipe, "project", "/"),
                                      stream->name, &stream->graph.plan->secrets);
    if (stream->journal)
        stream->journal->follower = stream->owner;
}

// Lines for the next graph's log.
static json_t *explain_restarts(const struct tl_stream *stream)
{
    json_t *lines = json_array();
    for (size_t i = 0; stream->graph.nodes && i < stream->graph.plan->node_count; i++) {
        const struct tl_node *node = stream->graph.nodes[i];
        if (node->restart_reason && tl_plan_find_node(stream->upcoming.plan, node->spec->name, NULL) >= 0)
            json_array_append_new(lines, json_sprintf("restarting %s: %s", node->spec->name, node->restart_reason));
    }
    return lines;
}

static void log_lines(const struct tl_stream *stream, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (json_is_string(json_array_get(lines, i)))
            tl_journal_log(stream->journal, TL_INFO, "%s", json_string_value(json_array_get(lines, i)));
}

static void announce_load(const struct tl_stream *stream, bool is_reload)
{
    const struct tl_plan *plan = stream->graph.plan;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_printf(&text, "%s %s: %zu node%s, %zu link%s", is_reload ? "reloaded" : "loaded", stream->name,
                     plan->node_count, plan->node_count == 1 ? "" : "s", plan->link_count,
                     plan->link_count == 1 ? "" : "s");
    const char *lead = "; still running: ";
    for (size_t i = 0; i < plan->node_count; i++) {
        if (stream->graph.nodes[i]->launches) {
            tl_buffer_printf(&text, "%s%s", lead, plan->nodes[i].name);
            lead = ", ";
        }
    }
    tl_journal_log(stream->journal, TL_INFO, "%s", tl_buffer_text(&text));
    tl_journal_log(stream->runtime->own_log, TL_INFO, "%s", tl_buffer_text(&text));
    const char *python = tl_json_get_text(plan->json, "python", NULL);
    if (python)
        tl_journal_log(stream->journal, TL_INFO, "%s", python);
}

static void warn_of_unlinked_nodes(const struct tl_graph *graph)
{
    bool is_linked[TL_MAX_NODES] = {0};
    for (size_t i = 0; i < graph->plan->link_count; i++)
        is_linked[graph->plan->links[i].target_node] = true;
    for (size_t i = 0; i < graph->plan->node_count; i++) {
        const struct tl_plan_node *spec = &graph->plan->nodes[i];
        if (!is_linked[i] && spec->execution == TL_REACTIVE && !tl_json_get_int(spec->json, "interval_ns", 0))
            tl_node_log(graph->nodes[i], TL_WARN,
                        "nothing is linked to its inputs, so it will never be called, unless a program sends to it");
    }
}

static void take_upcoming(struct tl_stream *stream)
{
    bool is_reload = stream->graph.nodes != NULL;
    json_auto_t *restarts = explain_restarts(stream);
    if (is_reload) {
        tl_stream_log_losses(stream);
        tl_journal_log(stream->journal, TL_INFO, "loading %s again: this log goes on in a new file", stream->name);
    }
    if (stream->upcoming_resets_levels)
        json_object_clear(stream->levels);
    tl_history_hand_over(stream);
    tl_failed_calls_hand_over(stream);
    tl_reload_hand_over(&stream->graph, &stream->upcoming);
    tl_graph_free(&stream->graph);
    stream->graph = stream->upcoming;
    stream->upcoming = (struct tl_graph){0};

    tl_text_copy(stream->name, sizeof stream->name, stream->graph.plan->name);
    for (size_t i = 0; i < stream->graph.plan->node_count; i++) {
        stream->graph.nodes[i]->stream = stream;
        TL_EACH_WORKER(worker, stream->graph.nodes[i])
            worker->stream = stream;
    }
    stream->leaving_since_ns = 0;
    stream->is_gate_open = false;
    stream->gate_closed_ns = stream->runtime->now_ns;
    stream->is_unstored = stream->mode == TL_MODE_KEPT;
    open_journal(stream);
    announce_load(stream, is_reload);
    log_lines(stream, restarts);
    log_lines(stream, json_object_get(stream->graph.plan->json, "notes"));
    warn_of_unlinked_nodes(&stream->graph);
    tl_runtime_mark_dirty(stream->runtime);
}

static void enforce_strictness(struct tl_stream *stream)
{
    struct tl_error err;
    if (!stream->is_strict || stream->failure || tl_stream_check_strictly(stream, &err) == 0)
        return;
    tl_fail(&err, "--strict: %s", err.message);
    tl_journal_log(stream->journal, TL_ERROR, "%s", err.message);
    tl_stream_set_failure(stream, err.message);
    stream->ending = NULL;
    tl_stream_end(stream, "strict");
}

static void unload(struct tl_stream *stream)
{
    enforce_strictness(stream);
    tl_stream_log_losses(stream);
    const char *why = strcmp(stream->ending, "finished") == 0   ? ": every node has finished"
                      : strcmp(stream->ending, "shutdown") == 0 ? ": the runtime is stopping"
                                                                : "";
    tl_journal_log(stream->journal, TL_INFO, "stopped %s%s", stream->name, why);
    tl_journal_log(stream->runtime->own_log, TL_INFO, "stopped %s%s", stream->name, why);
    tl_graph_unload(&stream->graph);
    stream->leaving_since_ns = 0;
    stream->unloaded_ns = stream->runtime->now_ns;
    tl_runtime_mark_dirty(stream->runtime);
}

bool tl_stream_has_finished(const struct tl_stream *stream)
{
    const struct tl_graph *graph = &stream->graph;
    for (size_t i = 0; graph->nodes && i < graph->plan->node_count; i++)
        if (!graph->nodes[i]->has_finished || graph->nodes[i]->wants_restart)
            return false;
    return graph->nodes && !stream->upcoming.nodes;
}

// Which graph the stream has, and whether its nodes may start.
static void reconcile_graph(struct tl_stream *stream)
{
    bool have_left = !stream->leaving_since_ns || tl_stream_stop_leaving_nodes(stream);
    if (stream->upcoming.nodes && have_left)
        take_upcoming(stream);
    else if (stream->graph.nodes && stream->ending && have_left)
        unload(stream);
    if (!stream->graph.nodes)
        return;
    if (stream->mode == TL_MODE_RUN && !stream->ending && tl_stream_has_finished(stream)) {
        struct tl_error err;
        if (tl_stream_check_result(stream, &err) < 0)
            tl_stream_set_failure(stream, err.message);
        tl_stream_end(stream, "finished");
    }
    if (stream->is_strict) {
        enforce_strictness(stream);
        tl_runtime_is_due(stream->runtime, stream->runtime->now_ns + STRICT_PERIOD_NS);
    }
}

static void reconcile_nodes(struct tl_stream *stream)
{
    tl_stream_release_players(stream);
    // Readers first, as far as the order of the plan tells, so that they are awake for their first bags.
    for (size_t i = stream->graph.plan->node_count; i > 0; i--)
        tl_node_reconcile(stream->graph.nodes[i - 1]);
    tl_stream_finish_readers(stream);
}

static void flush_clients(struct tl_stream *stream)
{
    tl_journal_close(stream->journal);
    stream->journal = NULL;
    if (!stream->owner)
        return;
    json_t *failure = stream->failure ? tl_stream_show(stream, stream->failure) : NULL;
    tl_client_tell(stream->owner,
                   json_pack("{ssssso*}", "event", "ended", "because", stream->ending, "failure", failure));
    stream->owner->stream = NULL;
    stream->owner = NULL;
}

// What is left to do once it has no nodes. May destroy it.
static void reconcile_remains(struct tl_stream *stream)
{
    bool is_at_rest =
        !tl_stream_is_live(stream) && (tl_journal_has_reached(stream->journal, tl_journal_mark(stream->journal)) ||
                                       tl_runtime_is_due(stream->runtime, stream->unloaded_ns + LONGEST_FLUSH_NS));
    if (is_at_rest)
        flush_clients(stream);
    if (stream->retry_ns && tl_runtime_is_due(stream->runtime, stream->retry_ns)) {
        stream->retry_ns = 0;
        tl_load_again(stream, (struct tl_request){0}, NULL);
    }
    tl_changes_reconcile(stream);
    tl_store_reconcile(stream);
    tl_stream_answer_waiters(stream, false);
    bool is_listed = stream->mode == TL_MODE_KEPT && !stream->is_removed && !stream->runtime->is_stopping;
    if (is_at_rest && !is_listed && !stream->storing && !tl_loads_concern(stream->runtime, stream))
        destroy(stream);
}

// Each step for all the streams before the next, since links cross between them: a source must not start before the
// links from other streams and machines are wired to it.
void tl_streams_reconcile(struct tl_runtime *runtime)
{
    TL_EACH(stream, runtime->streams)
        reconcile_graph(stream);
    tl_streams_open_gates(runtime);
    TL_EACH(stream, runtime->streams)
        if (stream->graph.nodes)
            tl_wiring_reconcile(stream);
    tl_programs_reconcile(runtime);
    tl_bridge_process_reconcile(runtime->bridge);
    TL_EACH(stream, runtime->streams)
        if (stream->graph.nodes)
            reconcile_nodes(stream);
    for (struct tl_stream *stream = runtime->streams, *next; stream; stream = next) {
        next = stream->next;
        reconcile_remains(stream);
    }
    if (!runtime->is_dirty)
        tl_streams_break_cycles(runtime);
}
