#include "runtime/inspect/failed_call.h"

#include "base/heap.h"
#include "runtime/frames.h"
#include "shm/capture.h"
#include "shm/holds.h"
#include "wire/bag.h"
#include "wire/json.h"
#include "wire/secrets_json.h"

// A node that fails on every call may overwrite the capture as it is copied.
#define ATTEMPTS 20
#define MOST_BYTES_HELD (256 * TL_MIB)

struct tl_failed_call {
    struct tl_frames *frames;
    int64_t failed_ns;
    json_t *about;
    struct tl_buffer bags;
    struct tl_holds holds;
};

void tl_failed_call_free(struct tl_failed_call *call)
{
    if (!call)
        return;
    tl_frames_release(call->frames, &call->holds);
    tl_buffer_free(&call->bags);
    json_decref(call->about);
    free(call);
}

static void hold_frames(struct tl_failed_call *call)
{
    struct tl_cursor cursor = {(unsigned char *)call->bags.data, (unsigned char *)call->bags.data + call->bags.size};
    struct tl_captured_bag about;
    struct tl_surface_id id;
    size_t bytes = 0;
    for (struct tl_bag bag; call->bags.size && tl_capture_next(&cursor, &about, &bag);) {
        for (struct tl_cursor ids = tl_bag_surfaces(&bag); bytes < MOST_BYTES_HELD && tl_bag_next_surface(&ids, &id);) {
            struct tl_frame *frame = tl_frames_hold(call->frames, id);
            bytes += frame ? frame->size : 0;
            if (frame)
                tl_holds_add(&call->holds, 0, frame);
        }
    }
}

// Python writes a few numbers, such as NaN, that Jansson does not read. The plan's own config has those as text.
static json_t *show_config(const struct tl_node *node, bool *has_secrets)
{
    const char *text = tl_json_get_text(node->spec->json, "config_text", "{}");
    json_auto_t *config = json_loads(text, JSON_ALLOW_NUL, NULL);
    config = config ? config : json_incref(json_object_get(node->spec->json, "config"));
    json_auto_t *hidden = tl_secrets_hide_config(config);
    if (!hidden)
        return NULL;
    TL_AUTO_BUFFER struct tl_buffer bare = {0};
    if (!json_equal(config, hidden))
        tl_json_add(&bare, hidden);
    json_t *shown = tl_stream_show(node->stream, bare.size ? bare.data : text);
    *has_secrets = shown && strcmp(json_string_value(shown), text) != 0;
    return shown;
}

static json_t *describe(const struct tl_node *node, const char *reason, uint32_t left_out)
{
    bool has_secrets = false;
    json_t *config = show_config(node, &has_secrets), *inputs = json_array();
    for (size_t i = 0; i < node->spec->inputs.count; i++)
        json_array_append_new(inputs, json_string(node->spec->inputs.items[i].name));
    return json_pack("{sssosbsosIsosI}", "type", node->spec->type, "config_text", config, "has_secrets", has_secrets,
                     "reason", tl_stream_show(node->stream, reason), "timeout_ns", (json_int_t)node->spec->timeout_ns,
                     "inputs", inputs, "bags_left_out", (json_int_t)left_out);
}

// With a NULL `reason`, the capture has its own.
static struct tl_failed_call *copy(const struct tl_node *worker, const struct tl_capture *capture, const char *reason)
{
    struct tl_failed_call *call = tl_calloc(1, sizeof *call);
    if (!call)
        return NULL;
    char own_reason[sizeof capture->reason + 1] = {0};
    memcpy(own_reason, capture->reason, sizeof capture->reason);
    size_t size = tl_load(&capture->size, relaxed);
    call->frames = worker->runtime->frames;
    call->failed_ns = reason ? tl_now_ns() : tl_load(&capture->failed_ns, relaxed);
    tl_buffer_add(&call->bags, capture->bags, TL_MIN(size, sizeof capture->bags));
    hold_frames(call);
    call->about = describe(worker, reason ? reason : own_reason, tl_load(&capture->left_out, relaxed));
    return call;
}

// Takes `call`.
static void keep_later(struct tl_node *worker, struct tl_failed_call *call)
{
    struct tl_failed_call **kept = &(worker->dispatcher ? worker->dispatcher : worker)->failed_call, *earlier = call;
    if (call && call->about && !call->bags.failed && (!*kept || (*kept)->failed_ns <= call->failed_ns)) {
        earlier = *kept;
        *kept = call;
    }
    tl_failed_call_free(earlier);
}

// `crash` is why the call under way failed, or NULL for the last that raised.
static void collect(struct tl_node *worker, const char *crash)
{
    uint32_t count = tl_load(&worker->page->failed_calls, acquire);
    if (!worker->spec->is_python || worker->replicas || (!crash && count == worker->failed_calls_seen))
        return;
    const struct tl_capture *captures =
        tl_memory_map(worker->page_fd, TL_CAPTURES_AT, 2 * TL_CAPTURE_SIZE, false, NULL);
    for (int attempt = 0; captures && attempt < ATTEMPTS; attempt++) {
        count = tl_load(&worker->page->failed_calls, acquire);
        struct tl_failed_call *call = copy(worker, &captures[(crash ? count : count - 1) % 2], crash);
        tl_fence(acquire);
        if (tl_load(&worker->page->failed_calls, relaxed) == count) {
            keep_later(worker, call);
            worker->failed_calls_seen = count;
            break;
        }
        tl_failed_call_free(call);
    }
    tl_memory_unmap(captures, 2 * TL_CAPTURE_SIZE);
}

void tl_failed_call_collect(struct tl_node *node)
{
    TL_EACH_WORKER(worker, node)
        collect(worker, NULL);
}

void tl_failed_call_collect_last(struct tl_node *worker)
{
    bool was_in_call = worker->state == TL_FAILED && tl_load(&worker->page->call_started_ns, relaxed);
    collect(worker, was_in_call ? worker->error_reason : NULL);
    tl_store(&worker->page->failed_calls, worker->failed_calls_seen = 0, relaxed);
}

void tl_failed_calls_hand_over(const struct tl_stream *stream)
{
    const struct tl_graph *old = &stream->graph, *new = &stream->upcoming;
    for (size_t i = 0; old->nodes && i < old->plan->node_count; i++) {
        struct tl_node *node = old->nodes[i];
        int index = node->is_leaving && node->failed_call ? tl_plan_find_node(new->plan, node->spec->name, NULL) : -1;
        if (index >= 0) {
            new->nodes[index]->failed_call = node->failed_call;
            node->failed_call = NULL;
        }
    }
}

json_t *tl_failed_call_report(struct tl_node *node, const struct tl_buffer **bags, struct tl_error *err)
{
    tl_failed_call_collect(node);
    const struct tl_failed_call *call = node->failed_call;
    if (!call) {
        tl_fail(err,
                node->spec->is_python
                    ? "no call of %s's `process` has raised, crashed or timed out since the stream was started"
                    : "%s is no Python node, so no test can run it. `tatolab record` saves what it is sent",
                node->spec->name);
        return NULL;
    }
    *bags = &call->bags;
    json_t *about = json_pack("{sIsO}", "age_ns", (json_int_t)(tl_now_ns() - TL_MAX(call->failed_ns, 0)), "project",
                              json_object_get(node->stream->graph.recipe, "project"));
    if (json_object_update(about, call->about) == 0)
        return about;
    json_decref(about);
    tl_fail(err, "the runtime is out of memory");
    return NULL;
}

void tl_failed_call_retain(const struct tl_node *node)
{
    const struct tl_failed_call *call = node->failed_call;
    for (size_t i = 0; i < call->holds.count; i++)
        tl_frames_retain(call->frames, tl_holds_at(&call->holds, i)->surface);
}
