#include "runtime/plan/change.h"

#include <string.h>

#include "base/heap.h"
#include "runtime/inspect/failed_call.h"
#include "runtime/plan/load.h"
#include "wire/json.h"
#include "wire/secrets_json.h"

// How long a command waits for a node to get between two calls.
#define PATIENCE_NS (30 * TL_SECOND)
#define MAX_WAITING 64

enum step {
    WAITING,
    LOADING,
    CHECKING,
    APPLYING
};

struct tl_change {
    struct tl_change *next;
    struct tl_request request; // zero once it has been answered
    json_t *settings;          // by node, then by key: the value as it was typed
    enum step step;
    int64_t deadline_ns;
    json_t *plan;    // from the loader
    json_t *outcome; // by node: "live", "restarted" or "stored"
    char *refusal;
};

// A node's name may hold dots too, so the longest one that fits wins.
static int add_setting(const struct tl_plan *plan, const char *text, json_t *settings, struct tl_error *err)
{
    const char *equals = text ? strchr(text, '=') : NULL;
    const char *dot = equals ? memrchr(text, '.', (size_t)(equals - text)) : NULL;
    if (!dot || dot == text || dot + 1 == equals) // without the "=", there is no telling where a secret starts
        return tl_fail_as(err, TL_ERR_BAD_VALUE, "a setting has the form node.key=value, as in camera.fps=15");
    for (; dot; dot = memrchr(text, '.', (size_t)(dot - text))) {
        char typed[TL_ADDRESS_SIZE], name[TL_NAME_SIZE];
        tl_text_copy(typed, TL_MIN(sizeof typed, (size_t)(dot - text) + 1), text);
        tl_name_cast(typed, name);
        int index = tl_plan_find_node(plan, name, err);
        if (index < 0)
            continue;
        memcpy(name, plan->nodes[index].name, sizeof name);
        if (!json_object_get(settings, name))
            json_object_set_new(settings, name, json_object());
        json_t *values = json_object_get(settings, name);
        return json_object_setn_new(values, dot + 1, (size_t)(equals - dot - 1), json_string(equals + 1)) < 0
                   ? tl_fail(err, "the runtime is out of memory")
                   : 0;
    }
    return -1;
}

int tl_change_add(struct tl_stream *stream, struct tl_request request, const json_t *settings, struct tl_error *err)
{
    const struct tl_graph *graph = &stream->graph;
    size_t waiting = 0;
    TL_EACH(other, stream->changes)
        waiting++;
    if (!graph->plan)
        return tl_fail_as(err, TL_ERR_NOT_RUNNING, "the stream %s is not running", stream->name);
    if (json_object_get(graph->recipe, "plan") || json_object_get(graph->recipe, "replay"))
        return tl_fail(err, "%s records or replays, and has no config to set", stream->name);
    if (waiting == MAX_WAITING)
        return tl_fail(err, "%d changes to %s are waiting already, which is the limit", MAX_WAITING, stream->name);
    json_auto_t *parsed = json_object();
    for (size_t i = 0; i < TL_MAX(json_array_size(settings), (size_t)1); i++)
        if (add_setting(graph->plan, json_string_value(json_array_get(settings, i)), parsed, err) < 0)
            return -1;
    for (size_t i = 0; graph->nodes && i < graph->plan->node_count; i++)
        if (json_object_get(parsed, graph->plan->nodes[i].name) && tl_node_at_breakpoint(graph->nodes[i]))
            return tl_fail(err, "%s is paused at a breakpoint, and takes a value only between two calls",
                           graph->plan->nodes[i].name);
    json_auto_t *outcome = json_object();
    struct tl_change *change = outcome ? tl_malloc(sizeof *change) : NULL;
    if (!change)
        return tl_fail_errno(err, "cannot change the config");
    *change = (struct tl_change){.request = request,
                                 .settings = json_incref(parsed),
                                 .deadline_ns = tl_now_ns() + PATIENCE_NS,
                                 .outcome = json_incref(outcome)};
    TL_APPEND(stream->changes, change);
    return 0;
}

static void note_refusal(struct tl_change *change, const char *why)
{
    change->refusal = change->refusal ? change->refusal : tl_strdup(why);
}

static void refuse(struct tl_stream *stream, struct tl_change *change, const char *why)
{
    json_auto_t *shown = tl_stream_show(stream, why);
    tl_request_refuse_as(stream->runtime, change->request, change->refusal ? TL_ERR_BAD_VALUE : TL_ERR_OTHER,
                         shown ? json_string_value(shown) : "out of memory", NULL);
    change->request = (struct tl_request){0};
    tl_runtime_mark_dirty(stream->runtime);
}

static void destroy(struct tl_stream *stream, struct tl_change *change)
{
    TL_REMOVE(stream->changes, change);
    json_decref(change->settings);
    json_decref(change->plan);
    json_decref(change->outcome);
    free(change->refusal);
    free(change);
    tl_runtime_mark_dirty(stream->runtime);
}

// NULL unless it is loaded.
static struct tl_node *node_named(const struct tl_stream *stream, const char *name)
{
    int index = stream->graph.nodes ? tl_plan_find_node(stream->graph.plan, name, NULL) : -1;
    return index < 0 ? NULL : stream->graph.nodes[index];
}

static bool lists(const json_t *fields, const char *key)
{
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (json_is_string(json_array_get(fields, i)) && strcmp(json_string_value(json_array_get(fields, i)), key) == 0)
            return true;
    return json_is_true(fields);
}

// It failed, and has yet to end a call. Its config may be why it never gets between two.
static bool is_in_doubtful_call(const struct tl_node *worker)
{
    return worker->crashes && tl_load(&worker->page->process_calls, relaxed) == worker->calls_at_launch &&
           tl_load(&worker->page->call_started_ns, relaxed);
}

static bool takes_live(struct tl_node *node, json_t *values)
{
    const char *key = NULL;
    json_t *value = NULL;
    if (!node || node->wants_restart)
        return false;
    TL_EACH_WORKER(worker, node) {
        if (!worker->is_started || worker->is_done || worker->told || is_in_doubtful_call(worker))
            return false;
        json_object_foreach(values, key, value)
            if (!lists(worker->live_fields, key))
                return false;
    }
    return true;
}

static void ask_workers(struct tl_node *node, json_t *values, bool only_to_check)
{
    TL_EACH_WORKER(worker, node) {
        worker->config_state = TL_CONFIG_ASKED;
        tl_node_send(worker,
                     json_pack("{sssssOsb}", "op", "config", "node", node->spec->name, "settings", values, "check_only",
                               only_to_check),
                     NULL, 0);
    }
}

// The first node that has yet to reply, or NULL.
static const struct tl_node *find_asked(const struct tl_stream *stream)
{
    for (size_t i = 0; stream->graph.nodes && i < stream->graph.plan->node_count; i++)
        TL_EACH_WORKER(worker, stream->graph.nodes[i])
            if (worker->config_state == TL_CONFIG_ASKED)
                return worker;
    return NULL;
}

static void hide_in_log(const struct tl_stream *stream)
{
    if (stream->journal)
        tl_secrets_add_all(&stream->journal->secrets, &stream->graph.plan->secrets);
}

// Copies those members to the node's entry in the plan, or removes them from it.
static void store(struct tl_stream *stream, const char *name, const json_t *from, const char *const *keys)
{
    struct tl_plan *plan = stream->graph.plan;
    json_t *entry = (json_t *)plan->nodes[tl_plan_find_node(plan, name, NULL)].json;
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            json_object_set(entry, *keys, json_object_get(from, *keys));
        else
            json_object_del(entry, *keys);
    tl_plan_collect_secrets(plan, entry);
    hide_in_log(stream);
    stream->config_version++;
    stream->is_unstored = stream->mode == TL_MODE_KEPT;
}

#define CONFIG_KEYS "config", "config_text", "secrets", "live"

static void store_reply(struct tl_change *change, const struct tl_node *worker, const json_t *reply)
{
    const char *name = worker->spec->name, *key = NULL;
    json_auto_t *update = json_copy((json_t *)reply);
    json_t *before = json_object_get(worker->spec->json, "live"), *value = NULL;
    json_t *live = before ? json_copy(before) : json_object();
    // Last, since the loader applies them in order and `a` may replace `a.b`.
    json_object_foreach(json_object_get(change->settings, name), key, value) {
        json_object_del(live, key);
        json_object_set(live, key, value);
    }
    json_object_set_new(update, "live", live);
    store(worker->stream, name, update, (const char *const[]){CONFIG_KEYS, NULL});
    json_object_set_new(change->outcome, name, json_string("live"));
}

void tl_change_on_reply(struct tl_node *worker, const json_t *reply)
{
    struct tl_change *change = worker->stream->changes;
    if (worker->config_state != TL_CONFIG_ASKED || !change)
        return;
    bool has_passed = json_is_string(json_object_get(reply, "config_text"));
    worker->config_state = has_passed ? TL_CONFIG_TAKEN : TL_CONFIG_UNCHANGED;
    if (has_passed && change->step == APPLYING)
        store_reply(change, worker, reply);
    if (!has_passed) {
        struct tl_error why;
        tl_fail(&why, "node %s: %s", worker->spec->name,
                tl_json_get_text(reply, "error", "its process ended before it took the value. Try again"));
        note_refusal(change, tl_json_get_text(reply, "refusal", why.message));
    }
}

void tl_change_on_plan(struct tl_stream *stream, json_t *plan)
{
    stream->changes->plan = json_incref(plan);
    tl_runtime_mark_dirty(stream->runtime);
}

void tl_change_begin_again(struct tl_stream *stream)
{
    stream->changes->step = WAITING;
    stream->changes->deadline_ns = tl_now_ns() + PATIENCE_NS;
}

static const json_t *loaded_entry(const struct tl_change *change, const char *name)
{
    const json_t *nodes = json_object_get(change->plan, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (strcmp(tl_json_get_text(json_array_get(nodes, i), "name", ""), name) == 0)
            return json_array_get(nodes, i);
    return NULL;
}

// Its links were made for its ports and its pace.
static int check_shape(const struct tl_stream *stream, const struct tl_change *change, const char *name,
                       struct tl_error *err)
{
    static const char *const keys[] = {"type", "inputs", "outputs", "execution", "unpaced"};
    int index = tl_plan_find_node(stream->graph.plan, name, err);
    for (size_t i = 0; index >= 0 && change->plan && i < TL_LENGTH(keys); i++) {
        const json_t *old = json_object_get(stream->graph.plan->nodes[index].json, keys[i]);
        const json_t *new = json_object_get(loaded_entry(change, name), keys[i]);
        if (old != new && !json_equal(old, new))
            return tl_fail(err,
                           "node %s would get other ports or another pace, so the stream has to be loaded again. "
                           "Change its file, or give `tatolab run` the value with --set",
                           name);
    }
    return index < 0 ? -1 : 0;
}

static void apply(struct tl_stream *stream, struct tl_change *change)
{
    const char *name = NULL;
    json_t *values = NULL;
    struct tl_error err;
    change->step = APPLYING;
    change->deadline_ns = tl_now_ns() + PATIENCE_NS;
    json_object_foreach(change->settings, name, values) {
        if (check_shape(stream, change, name, &err) < 0)
            note_refusal(change, err.message);
        else if (!change->plan && !takes_live(node_named(stream, name), values))
            note_refusal(change, "a node stopped while the values were checked. Nothing has changed: try again");
    }
    if (change->refusal)
        return;
    json_object_foreach(change->settings, name, values) {
        struct tl_node *node = node_named(stream, name);
        if (node)
            tl_failed_call_collect(node); // while its config is the one that it failed with
        if (takes_live(node, values)) {
            ask_workers(node, values, false);
            continue;
        }
        store(stream, name, loaded_entry(change, name),
              (const char *const[]){CONFIG_KEYS, "file_config", "fingerprint", "code", "sources", NULL});
        json_object_set_new(change->outcome, name, json_string(node ? "restarted" : "stored"));
        if (node)
            tl_stream_restart_node(stream, node);
    }
}

static void begin(struct tl_stream *stream, struct tl_change *change)
{
    const char *name = NULL;
    json_t *values = NULL;
    bool is_all_live = true;
    size_t workers = 0;
    json_object_foreach(change->settings, name, values) {
        struct tl_node *node = node_named(stream, name);
        tl_secrets_collect(&stream->graph.plan->secrets, values, false);
        is_all_live = is_all_live && takes_live(node, values);
        workers += node ? TL_MAX(node->spec->replicas, (size_t)1) : 0;
    }
    hide_in_log(stream);
    struct tl_error err;
    if (!is_all_live) {
        change->step = LOADING;
        if (tl_load_to_check(stream, change->request, change->settings, &err) < 0)
            refuse(stream, change, err.message);
    } else if (workers > 1) {
        change->step = CHECKING;
        json_object_foreach(change->settings, name, values)
            ask_workers(node_named(stream, name), values, true);
    } else {
        apply(stream, change); // a lone process checks as it applies, and so waits for one gap between calls only
    }
}

static void log_outcome(const struct tl_node *node, json_t *values)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_auto_t *shown = tl_secrets_hide_config(values);
    json_object_foreach(shown, key, value)
        tl_node_log(node, TL_INFO, "config set: %s=%s", key, json_is_string(value) ? json_string_value(value) : "");
}

static void conclude(struct tl_stream *stream, struct tl_change *change)
{
    const char *name = NULL;
    json_t *values = NULL;
    json_auto_t *changed = json_object(); // in the order given
    bool restarts = false, have_replicas_differed = false;
    json_object_foreach(change->settings, name, values) {
        struct tl_node *node = node_named(stream, name);
        if (json_object_set(changed, name, json_object_get(change->outcome, name)) < 0 || !node)
            continue;
        log_outcome(node, values);
        restarts |= node->wants_restart || node->awaited_until_ns;
        // Replicas must not differ.
        TL_EACH_WORKER(worker, node)
            if (worker != node && worker->config_state == TL_CONFIG_UNCHANGED)
                have_replicas_differed = worker->wants_restart = true;
    }
    for (size_t i = 0; stream->graph.nodes && i < stream->graph.plan->node_count; i++)
        TL_EACH_WORKER(worker, stream->graph.nodes[i])
            worker->config_state = TL_CONFIG_NOT_ASKED;
    if (change->refusal) {
        struct tl_error why;
        tl_fail(&why, "%s%s", change->refusal,
                have_replicas_differed ? ". Another of its replicas took the values, so the rest restart with them"
                : json_object_size(change->outcome) ? ". The other nodes took their values"
                                                    : "");
        refuse(stream, change, why.message);
    } else {
        tl_stream_answer_later_with(stream, change->request, restarts ? TL_UNTIL_SETTLED : TL_UNTIL_STORED,
                                    json_pack("{sO}", "changed", changed));
    }
    destroy(stream, change);
}

// One that has reached a node stays until that replies, so that the plan always has what the node has.
static void give_up_if_late(struct tl_stream *stream, struct tl_change *change)
{
    if (change->step == LOADING || !change->request.client || !tl_runtime_is_due(stream->runtime, change->deadline_ns))
        return;
    const struct tl_node *asked = find_asked(stream);
    struct tl_error why;
    tl_fail(&why, "%s has been busy for 30 s, and takes a value only between two calls: restart it if it is stuck. %s",
            asked ? asked->spec->name : stream->name,
            change->step == APPLYING ? "It will check and take the value when its call returns"
                                     : "Nothing has changed");
    refuse(stream, change, why.message);
    if (change->step == WAITING)
        destroy(stream, change);
    else if (change->step == CHECKING)
        note_refusal(change, why.message);
}

bool tl_changes_await_node(const struct tl_stream *stream)
{
    return stream->changes && stream->changes->request.client && find_asked(stream);
}

void tl_changes_reconcile(struct tl_stream *stream)
{
    for (struct tl_change *change = stream->changes, *next; change; change = next) {
        next = change->next;
        give_up_if_late(stream, change);
    }
    struct tl_change *change = stream->changes;
    if (!change || find_asked(stream))
        return;
    bool is_loading = tl_loads_concern(stream->runtime, stream);
    bool is_steady = !stream->upcoming.nodes && !stream->leaving_since_ns;
    if (change->step == WAITING && is_steady && !is_loading) {
        begin(stream, change);
    } else if (change->step == LOADING && !is_loading && !change->plan) {
        destroy(stream, change); // the load has answered
        return;
    } else if (is_steady && (change->step == CHECKING || (change->step == LOADING && change->plan))) {
        apply(stream, change);
    }
    if (change->step == APPLYING && !find_asked(stream))
        conclude(stream, change);
}

void tl_changes_free(struct tl_stream *stream)
{
    while (stream->changes) {
        if (stream->changes->step != LOADING || stream->changes->plan)
            refuse(stream, stream->changes, "the stream ended before it took the change");
        destroy(stream, stream->changes);
    }
}
