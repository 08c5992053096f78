// Requests that are answered once their stream has got somewhere.
#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "base/paths.h"
#include "runtime/plan/load.h"
#include "wire/json.h"

struct tl_waiter {
    struct tl_waiter *next;
    struct tl_request request;
    enum tl_until until;
    char name[TL_NAME_SIZE]; // the stream's, when it began to wait
    json_t *extra;
    // For TL_UNTIL_LOGGED.
    char log[TL_LOG_NAME_SIZE];
    uint64_t mark;
};

void tl_stream_answer_later(struct tl_stream *stream, struct tl_request request, enum tl_until until)
{
    tl_stream_answer_later_with(stream, request, until, NULL);
}

void tl_stream_answer_later_with(struct tl_stream *stream, struct tl_request request, enum tl_until until,
                                 json_t *extra)
{
    struct tl_waiter *waiter = tl_calloc(1, sizeof *waiter);
    if (!waiter) {
        json_decref(extra);
        tl_request_refuse(stream->runtime, request, "the runtime is out of memory");
        return;
    }
    *waiter = (struct tl_waiter){
        .request = request, .until = until, .extra = extra, .mark = tl_journal_mark(stream->journal)};
    memcpy(waiter->name, stream->name, sizeof waiter->name);
    if (stream->journal)
        memcpy(waiter->log, stream->journal->sink.name, sizeof waiter->log);
    TL_APPEND(stream->waiters, waiter);
    tl_runtime_mark_dirty(stream->runtime);
}

// One that was asked to restart, and has yet to pass or fail its `setup`.
static bool has_restarting_node(const struct tl_graph *graph)
{
    for (size_t i = 0; i < graph->plan->node_count; i++) {
        const struct tl_node *node = graph->nodes[i];
        bool is_restarting = node->wants_restart || !tl_runtime_is_due(node->runtime, node->awaited_until_ns);
        TL_EACH_WORKER(worker, node)
            is_restarting |= worker->wants_restart || !tl_runtime_is_due(node->runtime, worker->awaited_until_ns);
        if (is_restarting)
            return true;
    }
    return false;
}

static bool is_settled(const struct tl_stream *stream)
{
    if (tl_loads_concern(stream->runtime, stream) || stream->upcoming.nodes)
        return false;
    if (!stream->graph.nodes)
        return !stream->journal;
    return !stream->ending && stream->is_gate_open && !has_restarting_node(&stream->graph);
}

static bool has_come(const struct tl_stream *stream, const struct tl_waiter *waiter)
{
    struct tl_journal *journal = stream->journal;
    bool is_stored = !stream->is_unstored && !stream->storing;
    switch (waiter->until) {
    case TL_UNTIL_APPLIED:
        return !stream->upcoming.nodes;
    case TL_UNTIL_SETTLED:
        return is_stored && is_settled(stream);
    case TL_UNTIL_STORED:
        return is_stored;
    default:
        return !journal || strcmp(journal->sink.name, waiter->log) != 0 ||
               tl_journal_has_reached(journal, waiter->mark);
    }
}

static json_t *describe_log(const struct tl_stream *stream)
{
    char folder[PATH_MAX];
    const json_t *recipe = stream->graph.recipe ? stream->graph.recipe : stream->upcoming.recipe;
    snprintf(folder, sizeof folder, "%s/" TL_LOG_FOLDER, tl_json_get_text(recipe, "project", ""));
    return json_pack("{sssoss*}", "stream", stream->name, "folder", tl_json_text(folder), "log",
                     stream->journal ? stream->journal->sink.name : NULL);
}

static json_t *describe_outcome(const struct tl_stream *stream, const struct tl_waiter *waiter)
{
    json_t *failed = json_object();
    for (size_t i = 0; stream->graph.nodes && i < stream->graph.plan->node_count; i++) {
        const struct tl_node *node = stream->graph.nodes[i];
        if (node->state == TL_FAILED && node->error_reason)
            json_object_set_new(failed, node->spec->name, tl_stream_show(stream, node->error_reason));
    }
    json_t *outcome = json_pack("{ssss*so}", "stream", stream->name, "replaced",
                                strcmp(waiter->name, stream->name) ? waiter->name : NULL, "failed_nodes", failed);
    json_object_update(outcome, waiter->extra);
    return outcome;
}

static void answer(const struct tl_stream *stream, const struct tl_waiter *waiter)
{
    struct tl_runtime *runtime = stream->runtime;
    bool is_change = waiter->until == TL_UNTIL_SETTLED || waiter->until == TL_UNTIL_STORED;
    json_auto_t *failure = stream->failure ? tl_stream_show(stream, stream->failure) : NULL;
    if (waiter->until == TL_UNTIL_LOGGED)
        tl_request_answer(runtime, waiter->request, describe_log(stream), NULL, 0);
    else if (is_change && stream->store_failure)
        tl_request_refuse(runtime, waiter->request, stream->store_failure);
    else if (waiter->until == TL_UNTIL_SETTLED && failure && !stream->is_stopped && !stream->is_removed)
        tl_request_refuse(runtime, waiter->request, json_string_value(failure));
    else
        tl_request_answer(runtime, waiter->request, describe_outcome(stream, waiter), NULL, 0);
}

void tl_stream_answer_waiters(struct tl_stream *stream, bool all)
{
    for (struct tl_waiter **at = &stream->waiters; *at;) {
        struct tl_waiter *waiter = *at;
        // The answer to `rm`, or to `stop` of an attached stream, waits until the name is free.
        bool is_going = stream->is_removed || (stream->mode != TL_MODE_KEPT && stream->ending);
        if (!all && (!has_come(stream, waiter) || (is_going && waiter->until == TL_UNTIL_SETTLED))) {
            at = &waiter->next;
            continue;
        }
        answer(stream, waiter);
        *at = waiter->next;
        json_decref(waiter->extra);
        free(waiter);
    }
    if (!stream->waiters) { // those that it concerned have been told
        free(stream->store_failure);
        stream->store_failure = NULL;
    }
}

void tl_stream_refuse_waiters(struct tl_stream *stream, const char *why)
{
    TL_EACH(waiter, stream->waiters) {
        if (waiter->until == TL_UNTIL_SETTLED) {
            tl_request_refuse(stream->runtime, waiter->request, why);
            waiter->request = (struct tl_request){0};
        }
    }
}
