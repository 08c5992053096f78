// What commands may ask. The operations are in docs/internals/protocols.md.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "runtime/control/programs.h"
#include "runtime/control/report.h"
#include "runtime/control/vitals.h"
#include "runtime/frames.h"
#include "runtime/inspect/failed_call.h"
#include "runtime/inspect/history.h"
#include "runtime/inspect/rings.h"
#include "runtime/plan/change.h"
#include "runtime/plan/load.h"
#include "runtime/remote/bridge.h"
#include "wire/json.h"
#include "wire/kept.h"
#include "wire/words.h"

struct call {
    struct tl_runtime *runtime;
    struct tl_client *client;
    struct tl_request request;
    const json_t *body;
    struct tl_stream *stream; // for the operations that need one
    struct tl_error err;
};

static int answer(const struct call *call, json_t *result)
{
    tl_request_answer(call->runtime, call->request, result, NULL, 0);
    return 0;
}

static int answer_later(const struct call *call, enum tl_until until)
{
    tl_stream_answer_later(call->stream, call->request, until);
    return 0;
}

static const char *name_argument(const struct call *call, const char *key, char name[TL_NAME_SIZE])
{
    tl_name_cast(tl_json_get_text(call->body, key, ""), name);
    return name;
}

static int find_stream(struct call *call)
{
    char name[TL_NAME_SIZE];
    call->stream = tl_stream_find(call->runtime, name_argument(call, "stream", name), &call->err);
    return call->stream ? 0 : -1;
}

static int refuse_stopped(struct call *call)
{
    return tl_fail_as(&call->err, TL_ERR_NOT_RUNNING, "the stream %s is not running", call->stream->name);
}

static int find_node(struct call *call)
{
    char name[TL_NAME_SIZE];
    if (!call->stream->graph.plan)
        return refuse_stopped(call);
    return tl_plan_find_node(call->stream->graph.plan, name_argument(call, "node", name), &call->err);
}

static int find_output(struct call *call, int *node)
{
    char name[TL_NAME_SIZE];
    *node = find_node(call);
    if (*node < 0)
        return -1;
    return tl_plan_find_output(&call->stream->graph.plan->nodes[*node], name_argument(call, "port", name), &call->err);
}

static int require_running(struct call *call)
{
    return call->stream->graph.nodes ? 0 : refuse_stopped(call);
}

static struct tl_node *find_running_node(struct call *call)
{
    int index = require_running(call) < 0 ? -1 : find_node(call);
    return index < 0 ? NULL : call->stream->graph.nodes[index];
}

static int list_streams(struct call *call)
{
    return answer(call, tl_report_streams(call->runtime));
}

static int show_graph(struct call *call)
{
    if (!tl_json_get_text(call->body, "stream", NULL))
        return answer(call, tl_report_machine(call->runtime));
    return find_stream(call) < 0 ? -1 : answer(call, tl_report_graph(call->stream));
}

static int show_vitals(struct call *call)
{
    if (tl_json_get_text(call->body, "stream", NULL) && find_stream(call) < 0)
        return -1;
    return answer(call, tl_vitals_report(call->runtime));
}

static int ask_for_stack(struct call *call)
{
    const struct tl_node *node = find_running_node(call);
    TL_AUTO_CLOSE int fd = node ? tl_vitals_ask_for_stack(tl_vitals_worst(node), &call->err) : -1;
    if (fd < 0)
        return -1;
    tl_request_answer(call->runtime, call->request, json_object(), &fd, 1);
    return 0;
}

// Takes `result`. The bytes may be more than a message holds, so they go in a memfd.
static int answer_with_bytes(struct call *call, json_t *result, const struct tl_buffer *bytes)
{
    json_auto_t *taken = result;
    if (!result)
        return tl_fail(&call->err, "the runtime is out of memory");
    TL_AUTO_CLOSE int fd = tl_memory_create("tatolab-answer", bytes->size, &call->err);
    void *memory = fd >= 0 && bytes->size ? tl_memory_map(fd, 0, bytes->size, true, &call->err) : NULL;
    if (fd < 0 || (bytes->size && !memory))
        return -1;
    if (memory)
        memcpy(memory, bytes->data, bytes->size);
    tl_memory_unmap(memory, bytes->size);
    tl_request_answer(call->runtime, call->request, json_incref(taken), &fd, 1);
    return 0;
}

static int show_history(struct call *call)
{
    if (tl_json_get_text(call->body, "stream", NULL) && (find_stream(call) < 0 || require_running(call) < 0))
        return -1;
    TL_AUTO_BUFFER struct tl_buffer rows = {0};
    int64_t since_ns = tl_json_get_int(call->body, "since_ns", 0);
    return answer_with_bytes(call, tl_history_report(call->runtime, call->stream, since_ns, &rows), &rows);
}

static int open_ring(struct call *call)
{
    int fd = -1;
    json_t *result = tl_rings_describe(call->runtime, (uint64_t)tl_json_get_int(call->body, "ring", 0), &fd);
    tl_request_answer(call->runtime, call->request, result, &fd, fd >= 0);
    return 0;
}

static int show_failed_call(struct call *call)
{
    struct tl_node *node = find_running_node(call);
    const struct tl_buffer *bags = NULL;
    json_t *about = node ? tl_failed_call_report(node, &bags, &call->err) : NULL;
    if (about && tl_json_get_bool(call->body, "retain"))
        tl_failed_call_retain(node);
    return about ? answer_with_bytes(call, about, bags) : -1;
}

static int open_debugger(struct call *call)
{
    struct tl_node *node = find_running_node(call);
    if (!node)
        return -1;
    if (!node->spec->is_python)
        return tl_fail(&call->err, "%s is no Python node. Use `gdb -p` with the pid that `tatolab graph` shows",
                       node->spec->name);
    TL_AUTO_CLOSE int fd = -1;
    TL_EACH_WORKER(worker, node)
        fd = fd < 0 ? tl_take_fd(&worker->debugger_fd) : fd;
    tl_request_answer(call->runtime, call->request, json_pack("{sb}", "is_paused", tl_node_at_breakpoint(node) != NULL),
                      &fd, fd >= 0);
    return 0;
}

static int find_log_folder(struct call *call)
{
    if (!call->stream->graph.recipe && !call->stream->upcoming.recipe)
        return tl_fail(&call->err, "the project of %s is not known, as its kept file is damaged", call->stream->name);
    return answer_later(call, TL_UNTIL_LOGGED);
}

static int give_pool(struct call *call, const struct tl_graph_output *output)
{
    struct tl_client *client = call->client;
    if (!client->holder && !(client->holder = tl_frames_add_holder(call->runtime->frames, &call->err)))
        return -1;
    int fds[] = {output ? output->fd : -1, tl_frames_pool(call->runtime->frames)->fd};
    tl_request_answer(call->runtime, call->request, json_pack("{sI}", "holder", (json_int_t)client->holder),
                      output ? fds : fds + 1, output ? 2 : 1);
    return 0;
}

static int open_pool(struct call *call)
{
    return give_pool(call, NULL);
}

static int open_output(struct call *call)
{
    int node = 0, port = require_running(call) < 0 ? -1 : find_output(call, &node);
    if (port < 0)
        return -1;
    struct tl_graph_output *output = &call->stream->graph.nodes[node]->outputs[port];
    bool attach = tl_json_get_bool(call->body, "attach"), is_passive = tl_json_get_bool(call->body, "passive");
    bool is_linked = output->readers || output->node->spec->outputs.items[port].links;
    bool is_replay = json_object_get(call->stream->graph.recipe, "replay");
    bool joins_another = is_passive && atomic_load(&output->ring.header->attached);
    if (!attach && !is_linked && !is_replay && !joins_another)
        return tl_fail_as(&call->err, is_passive ? TL_ERR_OTHER : TL_ERR_NOT_READ,
                          "nothing reads it, so nothing flows. Link it to an input");
    tl_client_tap(call->client, output, attach);
    return give_pool(call, output);
}

static int open_frames(struct call *call)
{
    return tl_program_hold_frames(call->client, call->request, &call->err);
}

// Sets the call's stream, which has to be running.
static int parse_address(struct call *call, struct tl_address *address)
{
    const char *text = tl_json_get_text(call->body, "address", "");
    if (tl_address_parse(text, address, NULL) < 0 || !address->stream[0])
        return tl_fail_as(&call->err, TL_ERR_BAD_VALUE, "\"%.200s\" is no address. Write stream/node/port", text);
    if (tl_runtime_is_other_machine(call->runtime, address))
        return tl_fail_as(&call->err, TL_ERR_BAD_VALUE, "a program reaches only the streams of this machine, %s",
                          call->runtime->machine);
    address->machine[0] = '\0';
    call->stream = tl_stream_find(call->runtime, address->stream, &call->err);
    if (call->stream)
        memcpy(address->stream, call->stream->name, sizeof address->stream);
    return call->stream ? require_running(call) : -1;
}

static int subscribe(struct call *call)
{
    struct tl_plan_link spec = {0};
    if (parse_address(call, &spec.source) < 0)
        return -1;
    if (tl_plan_parse_delivery(call->body, &spec.delivery, &spec.capacity, &call->err) < 0)
        return tl_fail_as(&call->err, TL_ERR_BAD_VALUE, "%s", call->err.message);
    if (spec.delivery == TL_LOSSLESS || spec.capacity > TL_RECORDER_CAPACITY)
        return tl_fail_as(&call->err, TL_ERR_BAD_VALUE,
                          "no program may hold up a stream. Use `newest`, or `ordered` with a capacity of up to %u",
                          TL_RECORDER_CAPACITY);
    spec.capacity = tl_plan_capacity(spec.delivery, spec.capacity);
    return tl_program_subscribe(call->client, call->request, &spec, &call->err);
}

static int open_input(struct call *call)
{
    struct tl_address address;
    int node =
        parse_address(call, &address) < 0 ? -1 : tl_plan_find_node(call->stream->graph.plan, address.node, &call->err);
    int port = node < 0 ? -1 : tl_plan_find_input(&call->stream->graph.plan->nodes[node], address.port, &call->err);
    return port < 0 ? -1
                    : tl_program_send_to(call->client, call->request, call->stream->graph.nodes[node], (size_t)port,
                                         &call->err);
}

static int retain(struct call *call)
{
    struct tl_frames *frames = call->runtime->frames;
    const json_t *ids = json_object_get(call->body, "frames");
    for (size_t i = 0; i < TL_MIN(json_array_size(ids), (size_t)TL_HOLD_MAX_FRAMES); i++) {
        const json_t *id = json_array_get(ids, i);
        struct tl_surface_id parsed;
        if (json_is_string(id) && tl_surface_id_parse(json_string_value(id), json_string_length(id), &parsed))
            tl_frames_retain(frames, tl_pool_surface(tl_frames_pool(frames), parsed));
    }
    return answer(call, json_object());
}

static int load(struct call *call)
{
    static const char *const modes[] = {[TL_MODE_RUN] = "run", [TL_MODE_DEV] = "dev", [TL_MODE_KEPT] = "kept", NULL};
    json_t *recipe = json_object_get(call->body, "recipe");
    int mode = tl_word_index(modes, tl_json_get_text(call->body, "mode", ""));
    if (mode < 0 || tl_recipe_check(recipe, &call->err) < 0)
        return tl_fail(&call->err, "cannot load a stream: %s", mode < 0 ? "it has no mode" : call->err.message);
    return tl_load_new(call->client, call->request, recipe, (enum tl_mode)mode, tl_json_get_bool(call->body, "strict"),
                       &call->err);
}

static int end_own(struct call *call)
{
    struct tl_stream *stream = call->client->stream;
    tl_loads_cancel(call->runtime, NULL, call->client);
    if (stream)
        tl_stream_end(stream, "stopped");
    return answer(call, json_pack("{sb}", "had_stream", stream != NULL));
}

static int stop(struct call *call)
{
    tl_stream_stop(call->stream, false);
    return answer_later(call, TL_UNTIL_SETTLED);
}

static int forget(struct call *call)
{
    tl_stream_stop(call->stream, true);
    return answer_later(call, TL_UNTIL_SETTLED);
}

static int load_again(struct call *call)
{
    const struct tl_stream *stream = call->stream;
    if (stream->is_removed || (stream->ending && stream->mode != TL_MODE_KEPT))
        return tl_fail_as(&call->err, TL_ERR_STREAM_ENDING, "the stream %s is ending", stream->name);
    return tl_load_again(call->stream, call->request, &call->err);
}

static int start(struct call *call)
{
    const struct tl_stream *stream = call->stream;
    bool is_starting = tl_loads_bring(call->runtime, stream) && !stream->failure;
    if (is_starting || (tl_stream_is_live(stream) && !stream->ending && !tl_stream_has_finished(stream)))
        return answer_later(call, TL_UNTIL_SETTLED);
    return load_again(call);
}

static int restart(struct call *call)
{
    if (!tl_json_get_text(call->body, "node", NULL))
        return load_again(call);
    struct tl_node *node = find_running_node(call);
    if (!node)
        return -1;
    if (node->is_leaving)
        return tl_fail(&call->err, "%s is stopping already", node->spec->name);
    tl_stream_restart_node(call->stream, node);
    return answer_later(call, TL_UNTIL_SETTLED);
}

static int expose(struct call *call)
{
    const char *level = tl_json_get_text(call->body, "level", "");
    int node = 0, port = find_output(call, &node);
    if (port < 0)
        return -1;
    if (tl_word_index(tl_exposure_names, level) < 0)
        return tl_fail(&call->err, "the levels are internal, private and public");

    struct tl_stream *stream = call->stream;
    const struct tl_plan_node *spec = &stream->graph.plan->nodes[node];
    char key[TL_ADDRESS_SIZE];
    snprintf(key, sizeof key, "%s/%s", spec->name, spec->outputs.items[port].name);
    // Back at the code's own level, it follows the code again.
    if (strcmp(level, tl_exposure_names[spec->outputs.items[port].exposure]) == 0)
        json_object_del(stream->levels, key);
    else if (json_object_set_new(stream->levels, key, json_string(level)) < 0)
        return tl_fail(&call->err, "the runtime is out of memory");
    tl_journal_log(stream->journal, TL_INFO, "%s is now %s", key, level);
    stream->is_unstored = stream->mode == TL_MODE_KEPT;
    return answer_later(call, TL_UNTIL_STORED);
}

static int set(struct call *call)
{
    return tl_change_add(call->stream, call->request, json_object_get(call->body, "settings"), &call->err);
}

static int show_machines(struct call *call)
{
    return answer(call, tl_bridge_process_report(call->runtime->bridge));
}

static int rejoin(struct call *call)
{
    return tl_bridge_process_rejoin(call->runtime->bridge, call->request, &call->err);
}

static const struct operation {
    const char *name;
    int (*run)(struct call *call);
    bool needs_stream;
} operations[] = {
    {"streams", list_streams},
    {"graph", show_graph},
    {"vitals", show_vitals},
    {"stack", ask_for_stack, true},
    {"history", show_history},
    {"open_ring", open_ring},
    {"failed_call", show_failed_call, true},
    {"debug", open_debugger, true},
    {"log_folder", find_log_folder, true},
    {"open_output", open_output, true},
    {"open_pool", open_pool},
    {"open_frames", open_frames},
    {"subscribe", subscribe},
    {"open_input", open_input},
    {"retain", retain},
    {"load", load},
    {"end", end_own},
    {"stop", stop, true},
    {"start", start, true},
    {"restart", restart, true},
    {"rm", forget, true},
    {"expose", expose, true},
    {"set", set, true},
    {"machines", show_machines},
    {"rejoin", rejoin},
};

static int dispatch(struct call *call)
{
    const char *op = tl_json_get_text(call->body, "op", "");
    if (tl_json_get_int(call->body, "protocol", 0) != TL_PROTOCOL)
        return tl_fail_as(&call->err, TL_ERR_OTHER_VERSION,
                          "the runtime is Tatolab " TL_VERSION ", and this command is from another version. "
                          "Restart the runtime: `kill %d`, or `systemctl --user restart tatolab`",
                          getpid());
    for (const struct operation *operation = operations; operation < operations + TL_LENGTH(operations); operation++)
        if (strcmp(operation->name, op) == 0)
            return operation->needs_stream && find_stream(call) < 0 ? -1 : operation->run(call);
    return tl_fail(&call->err, "the runtime has no operation \"%.100s\"", op);
}

void tl_request_handle(struct tl_client *client, const json_t *body)
{
    struct call call = {.runtime = client->peer.runtime,
                        .client = client,
                        .request = {client->serial, tl_json_get_int(body, "id", 0)},
                        .body = body};
    if (dispatch(&call) < 0)
        tl_request_refuse_as(call.runtime, call.request, tl_error_code(&call.err), call.err.message,
                             call.stream ? call.stream->name : NULL);
}
