#include "runtime/plan/load.h"

#include <string.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/paths.h"
#include "runtime/plan/change.h"
#include "runtime/plan/reload.h"
#include "runtime/plan/store.h"
#include "runtime/supervise/spawn.h"
#include "runtime/supervise/wiring.h"
#include "wire/json.h"
#include "wire/secrets_json.h"

#define LONGEST_LOAD_NS (300 * TL_SECOND)
#define FIRST_RETRY_NS (2 * TL_SECOND)
#define LONGEST_RETRY_NS (300 * TL_SECOND)
#define LONGEST_WAIT_FOR_READER_NS (10 * TL_SECOND)
#define OUTPUT_BACKLOG TL_MIB

struct tl_load {
    struct tl_load *next;
    struct tl_runtime *runtime;
    struct tl_request request;
    enum tl_mode mode;
    bool is_strict;
    struct tl_stream *stream; // that is loaded again, or NULL
    json_t *recipe;
    json_t *changes; // of a load that only checks them
    struct tl_secrets secrets;
    uint64_t config_version; // the stream's, as the loader started

    struct tl_process *loader;
    int64_t began_ns;
    int64_t deadline_ns; // 0 until the loader has been started
    json_t *reply;       // the loader's, or its end in the same form
    bool is_answered;
    char name_holder[TL_NAME_SIZE]; // the stream that has the name which it wanted
};

static void set_error(struct tl_load *load, const char *text)
{
    if (!load->reply)
        load->reply = json_pack("{so}", "error", tl_json_text(text));
    tl_runtime_mark_dirty(load->runtime);
}

static void on_message(void *owner, const json_t *body)
{
    struct tl_load *load = owner;
    tl_process_drain(load->loader);
    tl_process_kill(load->loader);
    if (load->reply)
        return;
    load->reply = json_incref((json_t *)body);
    struct tl_client *client = tl_request_client(load->runtime, load->request);
    json_t *programs = json_object_get(body, "programs");
    if (client && programs && load->mode == TL_MODE_DEV && !load->stream)
        tl_client_tell(client, json_pack("{sssO}", "event", "programs", "changed_ns", programs));
}

static void on_line(void *owner, int fd, const char *text, size_t size)
{
    (void)fd;
    const struct tl_load *load = owner;
    struct tl_client *client = tl_request_client(load->runtime, load->request);
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_secrets_hide(&load->secrets, text, size, TL_TEXT_ANY, &shown);
    if (!client && load->stream)
        tl_journal_log(load->runtime->own_log, TL_INFO, "%s, loading: %s", load->stream->name, tl_buffer_text(&shown));
    else if (client && client->peer.channel.backlog < OUTPUT_BACKLOG)
        tl_client_tell(client, json_pack("{ssso}", "event", "loader_output", "text",
                                         tl_json_text_n(tl_buffer_text(&shown), shown.size)));
}

static void on_loader_exit(void *owner, const char *how)
{
    struct tl_load *load = owner;
    struct tl_error err;
    const char *python = tl_json_get_text(load->recipe, "python", "");
    tl_fail(&err, "cannot load %s%s%s: its process %s", tl_json_get_text(load->recipe, "file", ""),
            *python ? " with --python " : "", python, how);
    load->loader = NULL;
    set_error(load, err.message);
}

static const struct tl_secrets *secrets_of(const void *owner)
{
    return &((const struct tl_load *)owner)->secrets;
}

// A plan from an older release has only the stream's name, which is its function's unless `--name` gave another.
static const char *last_function(const struct tl_stream *stream)
{
    const struct tl_plan *plan = !stream ? NULL : stream->upcoming.plan ? stream->upcoming.plan : stream->graph.plan;
    return plan ? tl_json_get_text(plan->json, "function", plan->name) : NULL;
}

// The one whose values from `set` carry over: `run -d` begins without them.
static struct tl_stream *reloaded_stream(const struct tl_load *load)
{
    const struct tl_client *client = tl_request_client(load->runtime, load->request);
    return load->stream ? load->stream : client && load->mode == TL_MODE_DEV ? client->stream : NULL;
}

// For each node, the values from `set` with the config that they were set over, and the files that it has imported.
static json_t *describe_running(const struct tl_stream *stream)
{
    json_t *nodes = json_object();
    const struct tl_plan *plan = !stream ? NULL : stream->upcoming.plan ? stream->upcoming.plan : stream->graph.plan;
    for (size_t i = 0; plan && i < plan->node_count; i++) {
        json_t *node =
            TL_JSON_COPY(json_pack("{s{}}", "imported"), plan->nodes[i].json, "live", "file_config", "code", "sources");
        int index = stream->graph.nodes ? tl_plan_find_node(stream->graph.plan, plan->nodes[i].name, NULL) : -1;
        if (index >= 0)
            TL_EACH_WORKER(worker, stream->graph.nodes[index])
                json_object_update_missing(json_object_get(node, "imported"), worker->imported);
        if (json_object_set_new(nodes, plan->nodes[i].name, node) < 0) {
            json_decref(nodes);
            return NULL;
        }
    }
    return nodes;
}

static void start_loader(struct tl_load *load)
{
    static const struct tl_process_hooks hooks = {
        .on_message = on_message, .on_line = on_line, .on_exit = on_loader_exit, .secrets = secrets_of};
    struct tl_error err;
    char own[PATH_MAX];
    // A kept stream may outlast the install that loaded it.
    const char *launcher = tl_json_get_text(load->recipe, "launcher", "");
    if (load->stream && access(launcher, X_OK) < 0) {
        if (tl_own_launcher(own, NULL) < 0) {
            set_error(load, "the install of Tatolab that loaded it is gone. Run it again from its project's folder");
            return;
        }
        launcher = own;
    }
    json_auto_t *command = json_pack("[sss*]", launcher, "load", tl_json_get_text(load->recipe, "python", NULL));
    load->deadline_ns = load->runtime->now_ns + LONGEST_LOAD_NS;
    load->loader = tl_process_start(load->runtime, command, load->recipe, &hooks, load, &err);
    if (!load->loader) {
        set_error(load, err.message);
        return;
    }
    // A stream that is loaded again keeps its name, also when its function got another.
    const json_t *recipe = load->recipe;
    const char *name = tl_json_get_text(recipe, "name", NULL);
    char given[TL_NAME_SIZE];
    tl_name_cast(name ? name : "", given);
    if (load->stream && !tl_name_was(given, load->stream->name))
        name = load->stream->name;
    const struct tl_stream *reloaded = reloaded_stream(load);
    load->config_version = reloaded ? reloaded->config_version : 0;
    tl_peer_send(&load->loader->control,
                 json_pack("{sisOss*ss*ss*sOsO*sbsosO*}", "protocol", TL_PROTOCOL, "file",
                           json_object_get(recipe, "file"), "function", tl_json_get_text(recipe, "function", NULL),
                           "last_function", last_function(load->stream), "name", name, "settings",
                           json_object_get(recipe, "settings"), "replay", json_object_get(recipe, "replay"),
                           "tracks_code", load->mode == TL_MODE_DEV, "running", describe_running(reloaded), "changes",
                           load->changes),
                 NULL, 0);
}

// No graph is known yet, but `--set` may have brought secrets.
static void collect_secrets(struct tl_secrets *secrets, const json_t *settings)
{
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *text = json_string_value(json_array_get(settings, i)), *equals = strchr(text, '=');
        const char *key = equals && strchr(text, '.') && strchr(text, '.') < equals ? strchr(text, '.') : text;
        json_auto_t *config = equals ? json_pack("{s%s}", key, (size_t)(equals - key), equals + 1) : NULL;
        secrets->forms.failed |= equals && !config;
        tl_secrets_collect(secrets, config, false);
    }
}

static int add(struct tl_load load, struct tl_error *err)
{
    if (load.runtime->is_stopping)
        return tl_fail(err, "the runtime is stopping: try again in a moment");
    struct tl_load *copy = tl_malloc(sizeof *copy);
    if (!copy)
        return tl_fail_errno(err, "cannot load a stream");
    *copy = load;
    copy->began_ns = tl_now_ns();
    json_incref(copy->recipe);
    collect_secrets(&copy->secrets, json_object_get(load.recipe, "settings"));
    const struct tl_stream *reloaded = reloaded_stream(copy);
    if (reloaded && reloaded->graph.plan)
        tl_secrets_add_all(&copy->secrets, &reloaded->graph.plan->secrets);
    json_incref(copy->changes);
    TL_APPEND(load.runtime->loads, copy);
    tl_runtime_mark_dirty(load.runtime);
    return 0;
}

int tl_load_new(struct tl_client *client, struct tl_request request, json_t *recipe, enum tl_mode mode, bool is_strict,
                struct tl_error *err)
{
    struct tl_runtime *runtime = client->peer.runtime;
    if (client->stream && mode != client->stream->mode)
        return tl_fail(err, "this connection has the stream %s attached already", client->stream->name);
    tl_loads_cancel(runtime, NULL, client);
    return add(
        (struct tl_load){
            .runtime = runtime, .request = request, .mode = mode, .is_strict = is_strict, .recipe = recipe},
        err);
}

int tl_load_again(struct tl_stream *stream, struct tl_request request, struct tl_error *err)
{
    json_t *recipe = stream->upcoming.recipe ? stream->upcoming.recipe : stream->graph.recipe;
    if (!recipe)
        return tl_fail_as(err, TL_ERR_KEPT_FILE_DAMAGED, "%s",
                          stream->failure ? stream->failure : "its kept file is damaged");
    tl_loads_cancel(stream->runtime, stream, NULL);
    stream->retry_ns = 0;
    return add((struct tl_load){.runtime = stream->runtime,
                                .request = request,
                                .mode = stream->mode,
                                .is_strict = stream->is_strict,
                                .stream = stream,
                                .recipe = recipe},
               err);
}

int tl_load_to_check(struct tl_stream *stream, struct tl_request request, json_t *changes, struct tl_error *err)
{
    return add((struct tl_load){.runtime = stream->runtime,
                                .request = request,
                                .mode = stream->mode,
                                .stream = stream,
                                .recipe = stream->graph.recipe,
                                .changes = changes},
               err);
}

void tl_loads_cancel(struct tl_runtime *runtime, const struct tl_stream *stream, const struct tl_client *client)
{
    TL_EACH(load, runtime->loads) {
        bool is_clients =
            client && !load->stream && load->mode != TL_MODE_KEPT && load->request.client == client->serial;
        if (load->is_answered || !((stream && load->stream == stream) || is_clients || (!stream && !client)))
            continue;
        if (load->changes)
            tl_change_begin_again(load->stream);
        else if (client)
            tl_request_answer(runtime, load->request, json_pack("{sb}", "superseded", true), NULL, 0);
        else
            tl_request_refuse(runtime, load->request,
                              stream ? "another command stopped or restarted the stream" : "the runtime is stopping");
        load->is_answered = true;
        load->stream = NULL;
        if (load->loader)
            tl_process_kill(load->loader);
        tl_runtime_mark_dirty(runtime);
    }
}

bool tl_loads_concern(const struct tl_runtime *runtime, const struct tl_stream *stream)
{
    TL_EACH(load, runtime->loads)
        if (load->stream == stream)
            return true;
    return false;
}

bool tl_loads_bring(const struct tl_runtime *runtime, const struct tl_stream *stream)
{
    TL_EACH(load, runtime->loads)
        if (load->stream == stream && !load->changes)
            return true;
    return false;
}

static void refuse(struct tl_load *load, enum tl_error_code code, const char *why)
{
    struct tl_stream *stream = load->stream;
    json_auto_t *shown = tl_secrets_hide_text(&load->secrets, why, TL_TEXT_ANY);
    why = shown ? json_string_value(shown) : "out of memory";
    tl_request_refuse_as(load->runtime, load->request, code, why, *load->name_holder ? load->name_holder : NULL);
    struct tl_stream *running = load->changes ? NULL : reloaded_stream(load);
    if (running && tl_stream_is_live(running)) {
        free(running->refused_load);
        running->refused_load = tl_strdup(why);
    }
    if (!stream || load->changes)
        return;
    if (!stream->failure || strcmp(stream->failure, why) != 0)
        tl_journal_log(load->runtime->own_log, TL_ERROR, "cannot load %s: %s", stream->name, why);
    if (tl_stream_is_live(stream))
        return;
    tl_stream_set_failure(stream, why);
    // At boot its disk may simply not be mounted yet.
    stream->retry_backoff_ns = TL_MIN(TL_MAX(2 * stream->retry_backoff_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
    stream->retry_ns = stream->is_stopped ? 0 : tl_now_ns() + stream->retry_backoff_ns;
}

static struct tl_stream *holder_of_name(const struct tl_runtime *runtime, const char *name)
{
    TL_EACH(stream, runtime->streams)
        if (strcmp(stream->name, name) == 0 || (stream->upcoming.plan && !strcmp(stream->upcoming.plan->name, name)))
            return stream;
    return NULL;
}

static const char *project_of(const struct tl_stream *stream)
{
    return tl_json_get_text(stream->upcoming.recipe ? stream->upcoming.recipe : stream->graph.recipe, "project", NULL);
}

static int refuse_name(struct tl_load *load, const struct tl_stream *holder, const char *name, struct tl_error *err)
{
    const char *project = project_of(holder);
    bool is_kept = holder->mode == TL_MODE_KEPT;
    tl_text_copy(load->name_holder, sizeof load->name_holder, holder->name);
    return tl_fail_as(err, is_kept ? TL_ERR_NAME_KEPT : TL_ERR_NAME_ATTACHED,
                      "the stream name %s is in use, by %s stream from %s", name, is_kept ? "a kept" : "an attached",
                      project ? project : "a damaged file");
}

static bool is_same_command(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"project", "file", "function", "name"};
    for (size_t i = 0; i < TL_LENGTH(keys); i++)
        if (strcmp(tl_json_get_text(a, keys[i], ""), tl_json_get_text(b, keys[i], "")) != 0)
            return false;
    return true;
}

// The same `run -d` once gave another name, as its function has been renamed.
static struct tl_stream *find_predecessor(const struct tl_load *load)
{
    TL_EACH(stream, load->runtime->streams)
        if (stream->mode == TL_MODE_KEPT && !stream->is_removed && is_same_command(stream->graph.recipe, load->recipe))
            return stream;
    return NULL;
}

// The stream that is to run the plan: NULL in `*stream` for a new one. Returns 1, -1, or 0 to ask again later.
static int choose_stream(struct tl_load *load, const char *name, struct tl_stream **stream, struct tl_error *err)
{
    struct tl_client *client = tl_request_client(load->runtime, load->request);
    struct tl_stream *holder = holder_of_name(load->runtime, name);
    *stream = load->stream ? load->stream : client ? client->stream : NULL;
    if (!load->stream && *stream && (*stream)->ending)
        return tl_fail(err, "the stream was stopped while it was loading");
    if (!holder && !*stream && load->mode == TL_MODE_KEPT)
        *stream = find_predecessor(load);
    if (!holder || holder == *stream)
        return 1;
    if (holder->is_removed || (holder->mode != TL_MODE_KEPT && holder->ending))
        return 0;
    const char *project = project_of(holder);
    if (load->mode != TL_MODE_KEPT || holder->mode != TL_MODE_KEPT || !project ||
        strcmp(project, tl_json_get_text(load->recipe, "project", "")) != 0)
        return refuse_name(load, holder, name, err);
    *stream = holder;
    return 1;
}

static void hand_over(struct tl_load *load, struct tl_stream *stream, struct tl_graph *graph)
{
    bool is_again = load->stream != NULL;
    load->stream = NULL;
    if (load->mode == TL_MODE_KEPT) {
        stream->kept_ms = stream->kept_ms ? stream->kept_ms : tl_to_wall_ns(tl_now_ns()) / TL_MILLISECOND;
        stream->is_stopped = false;
        stream->upcoming_resets_levels = !is_again;
        tl_store_respell_levels(stream, graph->plan);
    } else if (!is_again) {
        stream->owner = tl_request_client(load->runtime, load->request);
        stream->owner->stream = stream;
    }
    tl_loads_cancel(load->runtime, stream, NULL);
    for (size_t i = 0; !stream->is_strict && stream->graph.links && i < stream->graph.plan->link_count; i++)
        tl_graph_link_excuse_losses(stream->graph.links[i]);
    stream->is_strict = load->is_strict;
    tl_stream_replace(stream, graph, is_again);
    tl_stream_answer_later(stream, load->request,
                           is_again || load->mode == TL_MODE_KEPT ? TL_UNTIL_SETTLED : TL_UNTIL_APPLIED);
}

// Returns 1, -1, or 0 to try again later.
static int conclude(struct tl_load *load, struct tl_error *err)
{
    __attribute__((cleanup(tl_graph_free))) struct tl_graph graph = {.recipe = json_incref(load->recipe)};
    struct tl_stream *stream = NULL;
    if (load->changes) {
        tl_change_on_plan(load->stream, json_object_get(load->reply, "plan"));
        return json_object_get(load->reply, "plan") ? 1 : tl_fail(err, "the loader gave no plan");
    }
    if (!(graph.plan = tl_plan_parse(json_object_get(load->reply, "plan"), err)) ||
        tl_plan_check_repeats(graph.plan, load->runtime->machine, err) < 0)
        return -1;
    if (!(graph.launch = tl_launch_settings(load->recipe, json_object_get(load->reply, "variables"))))
        return tl_fail(err, "out of memory");
    int state = choose_stream(load, graph.plan->name, &stream, err);
    if (state <= 0)
        return state;
    // Before the graph is built, since freeing one marks the runtime dirty.
    bool is_afresh = load->stream || load->mode != TL_MODE_DEV;
    if (stream && tl_reload_would_lose_a_queue(&stream->graph, is_afresh ? NULL : &graph) &&
        !tl_runtime_is_due(load->runtime, load->began_ns + LONGEST_WAIT_FOR_READER_NS))
        return 0;
    if (tl_graph_build(&graph, load->runtime, err) < 0)
        return -1;
    // The last moment at which nothing that runs has been touched.
    if (!tl_heap_keep_reserve())
        return tl_fail(err, "the runtime is out of memory");
    if (!stream && !(stream = tl_stream_create(load->runtime, graph.plan->name, load->mode, err)))
        return -1;
    hand_over(load, stream, &graph);
    return 1;
}

static void reconcile(struct tl_load *load)
{
    json_t *given_plan = json_object_get(load->recipe, "plan");
    if (given_plan && !load->reply)
        load->reply = json_pack("{sO}", "plan", given_plan);
    if (!load->reply && !load->deadline_ns && tl_runtime_may_launch(load->runtime))
        start_loader(load);
    if (load->loader && !load->reply && tl_runtime_is_due(load->runtime, load->deadline_ns)) {
        set_error(load, "the stream's file did not load in 5 minutes: slow work belongs in a node's `setup`");
        tl_process_kill(load->loader);
    }
    if (!load->reply)
        return;
    const struct tl_stream *reloaded = reloaded_stream(load);
    if (reloaded && load->mode == TL_MODE_DEV && !load->stream && tl_changes_await_node(reloaded))
        return;
    if (reloaded && load->deadline_ns && reloaded->config_version != load->config_version) {
        // A `set` came meanwhile, which this plan lacks. Once the loader has gone, another starts.
        if (!load->loader) {
            json_decref(load->reply);
            load->reply = NULL;
            load->deadline_ns = 0;
            tl_runtime_mark_dirty(load->runtime);
        }
        return;
    }
    struct tl_error err;
    const char *why = tl_json_get_text(load->reply, "error", NULL);
    int state = why ? -1 : conclude(load, &err);
    if (state < 0)
        refuse(load,
               load->changes ? TL_ERR_BAD_VALUE
               : why         ? TL_ERR_OTHER
                             : tl_error_code(&err),
               why ? why : err.message);
    load->is_answered = state != 0;
    if (load->is_answered)
        load->stream = NULL;
}

void tl_loads_reconcile(struct tl_runtime *runtime)
{
    for (struct tl_load *load = runtime->loads, *next; load; load = next) {
        next = load->next;
        if (!load->is_answered)
            reconcile(load);
        if (!load->is_answered || load->loader)
            continue;
        TL_REMOVE(runtime->loads, load);
        json_decref(load->recipe);
        json_decref(load->changes);
        tl_secrets_free(&load->secrets);
        json_decref(load->reply);
        free(load);
    }
}
