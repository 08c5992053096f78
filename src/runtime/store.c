#include "runtime/store.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "runtime/load.h"
#include "wire/json.h"
#include "wire/kept.h"

struct tl_storing {
    uv_work_t work;
    struct tl_stream *stream;
    char path[PATH_MAX];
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
            tl_journal_say(runtime->own_log, TL_ERROR, "%s", stream ? damage : err->message);
        if (stream && damage)
            tl_stream_set_failure(stream, damage);
        else if (stream)
            restore_contents(stream, kept);
    }
    return list ? 0 : -1;
}

static void store(uv_work_t *work)
{
    struct tl_storing *storing = work->data;
    char folder[PATH_MAX];
    memcpy(folder, storing->path, sizeof folder);
    if (!storing->text.size && unlink(storing->path) < 0 && errno != ENOENT)
        storing->result = tl_fail_errno(&storing->err, "cannot delete %s", storing->path);
    if (storing->text.size &&
        (tl_make_folders(dirname(folder), 0700, &storing->err) < 0 ||
         tl_replace_file(storing->path, storing->text.data, storing->text.size, &storing->err) < 0))
        storing->result = -1;
}

static void conclude(struct tl_stream *stream, const struct tl_error *err)
{
    free(stream->store_failure);
    stream->store_failure = NULL;
    tl_runtime_stir(stream->runtime);
    if (!err)
        return;
    struct tl_error text;
    tl_fail(&text, "the change to %s holds only until the runtime stops: %s", stream->name, err->message);
    stream->store_failure = strdup(text.message);
    tl_journal_say(stream->journal, TL_ERROR, "%s", text.message);
    tl_journal_say(stream->runtime->own_log, TL_ERROR, "%s", text.message);
}

static void on_stored(uv_work_t *work, int status)
{
    (void)status;
    struct tl_storing *storing = work->data;
    storing->stream->storing = NULL;
    conclude(storing->stream, storing->result < 0 ? &storing->err : NULL);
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

void tl_store_settle(struct tl_stream *stream)
{
    if (!stream->is_unstored || stream->storing)
        return;
    stream->is_unstored = false;
    // A damaged file is left as it is, for its owner to look at.
    if (!stream->is_removed && !stream->graph.recipe)
        return;

    struct tl_error err = {.message = "out of memory"};
    struct tl_storing *storing = calloc(1, sizeof *storing);
    if (!storing || tl_kept_path(storing->path, stream->name, &err) < 0 ||
        (!stream->is_removed && describe(stream, &storing->text, &err) < 0)) {
        conclude(stream, &err);
        if (storing)
            tl_buffer_free(&storing->text);
        free(storing);
        return;
    }
    storing->stream = stream;
    storing->work.data = storing;
    stream->storing = storing;
    uv_queue_work(&stream->runtime->loop, &storing->work, store, on_stored);
}
