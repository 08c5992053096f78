#include "runtime/plan/store.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/heap.h"
#include "runtime/plan/load.h"
#include "wire/json.h"
#include "wire/kept.h"

#define RETRY_NS (2 * TL_SECOND)

struct tl_storing {
    uv_work_t work;
    struct tl_stream *stream;
    char name[TL_NAME_SIZE];
    char path[PATH_MAX];
    char former_path[PATH_MAX]; // before it was renamed, or empty
    bool is_retry;
    struct tl_buffer text; // empty to delete the file
    int result;
    struct tl_error err;
};

static void restore_contents(struct tl_stream *stream, const json_t *kept)
{
    struct tl_error err;
    json_t *levels = json_object_get(kept, "levels");
    stream->kept_ms = tl_json_get_int(kept, "kept_ms", 0);
    stream->is_stopped = tl_json_get_bool(kept, "stopped");
    stream->is_strict = tl_json_get_bool(kept, "strict");
    stream->graph.recipe = json_incref(json_object_get(kept, "recipe"));
    // Only for show, until the stream loads. One that this version cannot read is no reason not to.
    stream->graph.plan = tl_plan_parse(json_object_get(kept, "plan"), &err);
    json_object_update(stream->levels, levels);
    if (!stream->is_stopped && tl_load_again(stream, (struct tl_request){0}, &err) < 0)
        tl_stream_set_failure(stream, err.message);
}

int tl_store_restore(struct tl_runtime *runtime, struct tl_error *err)
{
    json_auto_t *list = tl_kept_list(err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *kept = json_array_get(list, i);
        const char *damage = tl_json_get_text(kept, "damage", NULL);
        struct tl_stream *stream = tl_stream_create(runtime, tl_json_get_text(kept, "name", ""), TL_MODE_KEPT, err);
        if (!stream || damage)
            tl_journal_log(runtime->own_log, TL_ERROR, "%s", stream ? damage : err->message);
        if (stream)
            memcpy(stream->stored_name, stream->name, sizeof stream->name);
        if (stream && damage)
            tl_stream_set_failure(stream, damage);
        else if (stream)
            restore_contents(stream, kept);
    }
    return list ? 0 : -1;
}

void tl_store_respell_levels(struct tl_stream *stream, const struct tl_plan *plan)
{
    const char *key = NULL;
    json_t *level = NULL;
    void *next = NULL;
    json_object_foreach_safe(stream->levels, next, key, level) {
        struct tl_address address;
        struct tl_error ignored;
        int node = tl_address_parse(key, &address, NULL) < 0 ? -1 : tl_plan_find_node(plan, address.node, &ignored);
        int port = node < 0 ? -1 : tl_plan_find_output(&plan->nodes[node], address.port, &ignored);
        if (port < 0)
            continue;
        char text[TL_ADDRESS_SIZE];
        snprintf(text, sizeof text, "%s/%s", plan->nodes[node].name, plan->nodes[node].outputs.items[port].name);
        if (strcmp(text, key) != 0 && json_object_set(stream->levels, text, level) == 0)
            json_object_del(stream->levels, key);
    }
}

static int delete_file(const char *path, struct tl_error *err)
{
    return *path && unlink(path) < 0 && errno != ENOENT ? tl_fail_errno(err, "cannot delete %s", path) : 0;
}

static int write_file(const char *path, const struct tl_buffer *text, struct tl_error *err)
{
    char folder[PATH_MAX];
    memcpy(folder, path, sizeof folder);
    return tl_make_folders(dirname(folder), 0700, err) < 0 ? -1 : tl_replace_file(path, text->data, text->size, err);
}

// The former file goes last, so that a failure leaves the stream stored under one name or the other.
static void store(uv_work_t *work)
{
    struct tl_storing *storing = work->data;
    struct tl_error *err = &storing->err;
    storing->result =
        storing->text.size ? write_file(storing->path, &storing->text, err) : delete_file(storing->path, err);
    if (storing->result == 0)
        storing->result = delete_file(storing->former_path, err);
}

static void conclude(struct tl_stream *stream, const struct tl_error *err, bool is_retry)
{
    struct tl_error text;
    if (err)
        tl_fail(&text, "the change to %s holds only until the runtime stops%s: %s", stream->name,
                stream->is_removed ? "" : ", unless a later try can store it", err->message);
    else
        tl_fail(&text, "%s is stored now", stream->name);
    if (err ? !is_retry : stream->store_retry_ns) {
        tl_journal_log(stream->journal, err ? TL_ERROR : TL_INFO, "%s", text.message);
        tl_journal_log(stream->runtime->own_log, err ? TL_ERROR : TL_INFO, "%s", text.message);
    }
    if (!err || !is_retry) { // a command may still be waiting to hear of the first failure
        free(stream->store_failure);
        stream->store_failure = err ? tl_strdup(text.message) : NULL;
    }
    free(stream->unstored_because);
    stream->unstored_because = err ? tl_strdup(err->message) : NULL;
    stream->store_retry_ns = err && !stream->is_removed ? tl_now_ns() + RETRY_NS : 0;
    tl_runtime_mark_dirty(stream->runtime);
}

static void on_stored(uv_work_t *work, int status)
{
    (void)status;
    struct tl_storing *storing = work->data;
    struct tl_stream *stream = storing->stream;
    stream->storing = NULL;
    if (storing->result == 0)
        memcpy(stream->stored_name, storing->name, sizeof stream->stored_name);
    conclude(stream, storing->result < 0 ? &storing->err : NULL, storing->is_retry);
    tl_buffer_free(&storing->text);
    free(storing);
}

static int describe(const struct tl_stream *stream, struct tl_buffer *text, struct tl_error *err)
{
    const struct tl_graph *graph = &stream->graph;
    json_auto_t *kept =
        json_pack("{sisssIsbsbsOsO?sO}", "version", TL_KEPT_VERSION, "name", stream->name, "kept_ms",
                  (json_int_t)stream->kept_ms, "stopped", stream->is_stopped, "strict", stream->is_strict, "recipe",
                  graph->recipe, "plan", graph->plan ? graph->plan->json : NULL, "levels", stream->levels);
    tl_json_add_indented(text, kept);
    tl_buffer_add_text(text, "\n");
    return kept && !text->failed ? 0 : tl_fail(err, "out of memory");
}

void tl_store_reconcile(struct tl_stream *stream)
{
    bool is_retry = !stream->is_unstored;
    if (stream->storing ||
        (is_retry && !(stream->store_retry_ns && tl_runtime_is_due(stream->runtime, stream->store_retry_ns))))
        return;
    stream->is_unstored = false;
    // A damaged file is left as it is, for its owner to look at.
    if (!stream->is_removed && !stream->graph.recipe)
        return;

    struct tl_error err = {.message = "out of memory"};
    struct tl_storing *storing = tl_calloc(1, sizeof *storing);
    const struct tl_stream *namesake = tl_stream_find(stream->runtime, stream->stored_name, NULL);
    bool has_former = stream->stored_name[0] && !(namesake && namesake->mode == TL_MODE_KEPT);
    if (!storing || tl_kept_path(storing->path, stream->name, &err) < 0 ||
        (has_former && tl_kept_path(storing->former_path, stream->stored_name, &err) < 0) ||
        (!stream->is_removed && describe(stream, &storing->text, &err) < 0)) {
        conclude(stream, &err, is_retry);
        if (storing)
            tl_buffer_free(&storing->text);
        free(storing);
        return;
    }
    memcpy(storing->name, stream->name, sizeof storing->name);
    storing->is_retry = is_retry;
    storing->stream = stream;
    storing->work.data = storing;
    stream->storing = storing;
    uv_queue_work(&stream->runtime->loop, &storing->work, store, on_stored);
}
