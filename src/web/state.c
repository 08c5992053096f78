// `/api/state`, `/metrics` and `/api/findings`.
#include <pthread.h>

#include "base/text.h"
#include "client/inspect/probe.h"
#include "client/inspect/summary.h"
#include "web/metrics.h"
#include "web/route.h"
#include "wire/joined.h"

#define AUDIO_BAGS 16
#define AUDIO_BYTES (256 * TL_KIB)
#define RECENT_NS (2 * TL_SECOND)

static int query(const struct tl_caller *caller, json_t **streams, json_t **graphs, struct tl_error *err)
{
    int status = tl_operation_run(&tl_streams_operation, NULL, caller, streams, err);
    if (status < 0 || json_is_null(json_object_get(*streams, "runtime")))
        return status;
    return tl_operation_run(&tl_graph_operation, NULL, caller, graphs, err);
}

static json_t *read_state(const struct tl_caller *caller, struct tl_error *err)
{
    json_auto_t *streams = NULL;
    json_auto_t *graphs = NULL;
    int status = TL_NO_RUNTIME;
    // The runtime may end between the two questions.
    for (int tries = 0; (status == TL_NO_RUNTIME || status == TL_RUNTIME_LOST) && tries < 3; tries++) {
        json_decref(streams);
        status = query(caller, &streams, &graphs, err);
    }
    if (status < 0)
        return NULL;
    char machine[TL_NAME_SIZE];
    tl_joined_machine_name(machine);
    json_t *state = json_pack("{sssIsOsOso}", "machine", tl_json_get_text(graphs, "machine", machine), "now_ns",
                              (json_int_t)tl_now_ns(), "runtime", json_object_get(streams, "runtime"), "streams",
                              json_object_get(streams, "streams"), "graphs",
                              graphs ? json_incref(json_object_get(graphs, "streams")) : json_array());
    if (!state)
        tl_fail(err, "out of memory for the streams' state");
    return state;
}

// The level of the output's last few bags, or NULL when they are not audio.
static json_t *measure_audio(struct tl_probe *probe)
{
    struct tl_numbers numbers = {0};
    struct tl_audio audio;
    struct tl_error ignored;
    int64_t written_ns = 0;
    uint64_t head = tl_ring_head(&probe->ring);
    for (uint64_t back = 1; back <= AUDIO_BAGS && back <= head && numbers.count < AUDIO_BYTES / 8; back++) {
        if (!tl_ring_copy(&probe->ring, head - back, AUDIO_BYTES, &probe->bag, &probe->about) ||
            tl_audio_bag_parse(&probe->bag, &audio, &ignored) < 0)
            break;
        written_ns = TL_MAX(written_ns, probe->about.written_ns);
        tl_numbers_add_audio(&numbers, &audio);
    }
    return numbers.count ? json_pack("{sfsfsI}", "peak", tl_numbers_peak(&numbers), "rms", tl_numbers_rms(&numbers),
                                     "age_ns", (json_int_t)(tl_now_ns() - written_ns))
                         : NULL;
}

// False when the runtime can be asked no more.
static bool mark_outputs_of(struct tl_probe *probe, const char *stream, const json_t *node)
{
    const json_t *outputs = json_object_get(json_object_get(node, "ports"), "outputs");
    struct tl_address address = {0};
    tl_text_copy(address.stream, sizeof address.stream, stream);
    tl_text_copy(address.node, sizeof address.node, tl_json_get_text(node, "name", ""));
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        json_t *output = json_array_get(outputs, i);
        tl_text_copy(address.port, sizeof address.port, tl_json_get_text(output, "name", ""));
        struct tl_error ignored;
        int status = tl_probe_move(probe, &address, &ignored);
        if (status < 0 && status != TL_REFUSED)
            return false;
        json_object_set_new(output, "read", json_boolean(status == 0));
        if (status == 0 && tl_probe_last_video(probe, 0))
            json_object_set_new(output, "video", json_true());
        else if (status == 0)
            json_object_set_new(output, "audio", measure_audio(probe));
    }
    return true;
}

static void mark_outputs(const struct tl_call *call, const json_t *graphs)
{
    TL_AUTO_PROBE struct tl_probe probe = tl_probe_for(call);
    probe.is_passive = true;
    for (size_t i = 0; i < json_array_size(graphs); i++) {
        const json_t *graph = json_array_get(graphs, i), *nodes = json_object_get(graph, "nodes");
        for (size_t at = 0; at < json_array_size(nodes); at++)
            if (!mark_outputs_of(&probe, tl_json_get_text(graph, "stream", ""), json_array_get(nodes, at)))
                return;
    }
}

static int answer_state(struct tl_web_request *request, struct tl_error *err)
{
    json_auto_t *state = read_state(request->call.caller, err);
    if (!state)
        return -1;
    json_object_set_new(state, "wall_offset_ns", json_integer(tl_to_wall_ns(0)));
    mark_outputs(&request->call, json_object_get(state, "graphs"));
    return tl_web_reply_json(request, state, err);
}

static int answer_metrics(struct tl_web_request *request, struct tl_error *err)
{
    json_auto_t *state = read_state(request->call.caller, err);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (!state || tl_metrics_write(&text, state, err) < 0)
        return -1;
    return tl_web_reply_buffer(request, "text/plain; version=0.0.4; charset=utf-8", &text, err);
}

// One diagnosis serves all who asked while it ran. Those who take a `recent` one do not wait for another's, since a
// browser's windows share a few connections.
static struct {
    pthread_mutex_t turn, lock;
    int64_t ended_ns;
    json_t *report; // NULL after a failure
    struct tl_error failure;
} findings = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static void examine(const struct tl_caller *caller)
{
    json_t *report = NULL;
    struct tl_error failure = {0};
    tl_operation_run(&tl_diagnose_operation, NULL, caller, &report, &failure);
    pthread_mutex_lock(&findings.lock);
    json_decref(findings.report);
    findings.report = report;
    findings.failure = failure;
    findings.ended_ns = tl_now_ns();
    pthread_mutex_unlock(&findings.lock);
}

static int answer_findings(struct tl_web_request *request, struct tl_error *err)
{
    bool takes_recent = tl_call_flag(&request->call, "recent");
    int64_t oldest_ns = tl_now_ns() - (takes_recent ? RECENT_NS : 0);
    if ((takes_recent ? pthread_mutex_trylock : pthread_mutex_lock)(&findings.turn) == 0) {
        if (oldest_ns > findings.ended_ns)
            examine(request->call.caller);
        pthread_mutex_unlock(&findings.turn);
    }
    pthread_mutex_lock(&findings.lock);
    int status = 0;
    if (findings.ended_ns < oldest_ns - 2 * RECENT_NS) {
        request->http->status = MHD_HTTP_NO_CONTENT;
        status = tl_web_reply_bytes(request, "application/json", NULL, 0, err);
    } else {
        status = findings.report ? tl_web_reply_json(request, findings.report, err)
                                 : tl_fail(err, "%s", findings.failure.message);
    }
    pthread_mutex_unlock(&findings.lock);
    return status;
}

const struct tl_web_route tl_web_state_route = {"/api/state", answer_state, .limit = 16};
const struct tl_web_route tl_web_metrics_route = {"/metrics", answer_metrics, .limit = 16};
const struct tl_web_route tl_web_findings_route = {"/api/findings", answer_findings, 16,
                                                   (const struct tl_option[]){{.name = "recent"}, {0}}};
