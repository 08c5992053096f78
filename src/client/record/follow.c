#include <string.h>
#include <sys/stat.h>

#include "client/record/record.h"

#define PROGRESS_EVERY_NS (250 * TL_MILLISECOND)

// Each step returns one of these.
#define GO_ON true
#define OVER false

static json_t *describe_counts(const struct tl_recording *recording, json_int_t written, json_int_t dropped)
{
    struct stat status = {0};
    fstat(recording->file, &status);
    return json_pack("{sIsIsI}", "written", written, "dropped", dropped, "bytes", (json_int_t)status.st_size);
}

static bool note_failure(struct tl_recording *recording, const char *what, const char *why)
{
    if (!recording->failure.message[0])
        tl_fail(&recording->failure, "%s%s", what, why);
    return OVER;
}

static bool send_request(struct tl_recording *recording, json_t *request, int64_t *id)
{
    struct tl_error err;
    if (tl_connection_send(recording->connection, request, &err) < 0)
        return note_failure(recording, "", err.message);
    *id = recording->connection->last_id;
    return GO_ON;
}

static bool ask_for_end(struct tl_recording *recording)
{
    recording->connection->cancel_fd = -1;
    return recording->end_id ? GO_ON : send_request(recording, json_pack("{ss}", "op", "end"), &recording->end_id);
}

static bool on_graph(struct tl_recording *recording, const json_t *links)
{
    json_int_t received = 0, dropped = 0;
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *metrics = json_object_get(json_array_get(links, i), "metrics");
        received += tl_json_get_int(metrics, "received", 0);
        dropped += tl_json_get_int(metrics, "dropped", 0);
    }
    json_auto_t *progress = describe_counts(recording, received, dropped);
    json_object_set_new(progress, "elapsed_ns", json_integer(tl_now_ns() - recording->started_ns));
    recording->progress_due_ns = tl_now_ns() + PROGRESS_EVERY_NS;
    return tl_call_emit(recording->call, (struct tl_item){progress}, NULL) == TL_CANCELLED ? ask_for_end(recording)
                                                                                           : GO_ON;
}

// A traceback may follow the first line, and the stream's log keeps that.
static bool on_failure(struct tl_recording *recording, const char *what, const char *why)
{
    TL_AUTO_FREE char *headline = strndup(why, strcspn(why, "\n"));
    note_failure(recording, what, headline ? headline : why);
    return ask_for_end(recording);
}

static bool on_totals(struct tl_recording *recording, json_t *totals, const char *failure)
{
    const char *channel = NULL;
    json_t *counts = NULL;
    json_object_foreach(totals, channel, counts) {
        intmax_t written = tl_json_get_int(counts, "written", 0), dropped = tl_json_get_int(counts, "dropped", 0);
        recording->written += written;
        recording->dropped += dropped;
        tl_call_note(recording->call, "%s: %jd written, %jd dropped, of %jd sent", channel, written, dropped,
                     written + dropped);
    }
    if (failure)
        note_failure(recording, "cannot write the recording: ", failure);
    recording->is_closed = true;
    return ask_for_end(recording);
}

static bool on_report(struct tl_recording *recording, const json_t *report)
{
    if (json_object_get(report, "totals"))
        return on_totals(recording, json_object_get(report, "totals"), tl_json_get_text(report, "failure", NULL));
    if (!tl_json_get_bool(report, "started"))
        return on_failure(recording, "the recorder ", tl_json_get_text(report, "exception", ""));
    recording->started_ns = tl_now_ns();
    recording->progress_due_ns = recording->call->caller->emit ? recording->started_ns : TL_FOREVER;
    tl_call_note(recording->call, "recording to %s, as the stream %s; Ctrl-C ends it", recording->path,
                 recording->stream);
    return GO_ON;
}

static bool on_event(struct tl_recording *recording, const char *event, const json_t *message)
{
    const char *source = tl_json_get_text(message, "source", ""), *reason = tl_json_get_text(message, "reason", "");
    if (strcmp(event, "ended") == 0) {
        bool is_shutdown = strcmp(tl_json_get_text(message, "because", ""), "shutdown") == 0;
        return is_shutdown ? note_failure(recording, "the runtime was shut down", "") : OVER;
    }
    if (recording->is_closed)
        return GO_ON;
    if (strcmp(event, "report") == 0)
        return on_report(recording, json_object_get(message, "report"));
    if (strcmp(event, "node_failed") == 0)
        return on_failure(recording, "the recorder failed: ", reason);
    if (strcmp(event, "link_waits") == 0)
        tl_call_note(recording->call, "the recorder waits for %s: %s", source, reason);
    if (strcmp(event, "link_found") == 0)
        tl_call_note(recording->call, "the recorder found %s", source);
    return GO_ON;
}

static bool on_reply(struct tl_recording *recording, const json_t *reply)
{
    const json_t *result = json_object_get(reply, "result");
    int64_t id = tl_json_get_int(reply, "id", -1);
    if (recording->end_id)
        return id == recording->end_id && !tl_json_get_bool(result, "had_stream") ? OVER : GO_ON;
    if (id == recording->load_id && !result) {
        tl_fail_refused(recording->call->caller, reply, &recording->failure);
        return OVER;
    }
    return id == recording->graph_id ? on_graph(recording, json_object_get(result, "links")) : GO_ON;
}

static bool step(struct tl_recording *recording)
{
    bool is_running = recording->started_ns && !recording->end_id;
    int64_t progress_ns = is_running ? recording->progress_due_ns : TL_FOREVER;
    int64_t duration_ns = tl_call_duration(recording->call, "duration");
    int64_t end_ns = is_running && duration_ns ? recording->started_ns + duration_ns : TL_FOREVER;
    if (tl_now_ns() >= end_ns)
        return ask_for_end(recording);
    if (tl_now_ns() >= progress_ns) {
        recording->progress_due_ns = TL_FOREVER;
        json_t *request = json_pack("{ssss}", "op", "graph", "stream", recording->stream);
        return send_request(recording, request, &recording->graph_id);
    }

    struct tl_error err;
    TL_AUTO_MESSAGE struct tl_message message = {0};
    struct tl_connection_wait wait = {TL_MIN(end_ns, progress_ns), .other_fd = -1, .is_owed = !is_running};
    int status = tl_connection_next(recording->connection, wait, &message, &err);
    if (status == TL_CANCELLED)
        return ask_for_end(recording);
    if (status < 0)
        return note_failure(recording, "", err.message);
    const char *event = tl_json_get_text(message.body, "event", NULL);
    return event ? on_event(recording, event, message.body) : on_reply(recording, message.body);
}

static int conclude(struct tl_recording *recording, struct tl_error *err)
{
    const char *failure = recording->failure.message;
    struct stat status;
    if (!recording->is_closed)
        note_failure(recording, recording->started_ns ? "the recorder was killed" : "ended before it began", "");
    if (*failure && recording->started_ns && fstat(recording->file, &status) == 0 && status.st_nlink)
        return tl_fail(err, "%s. %s holds what came before, and replays up to there", failure, recording->path);
    if (*failure)
        return tl_fail(err, "%s", failure);
    if (recording->dropped)
        tl_call_note(recording->call,
                     "warning: %jd bags came faster than they could be written. The file says where they were dropped",
                     (intmax_t)recording->dropped);
    return tl_call_answer(recording->call, describe_counts(recording, recording->written, recording->dropped), err);
}

int tl_record_follow(struct tl_recording *recording, json_t *recipe, struct tl_error *err)
{
    recording->stream = tl_json_get_text(json_object_get(recipe, "plan"), "name", "");
    json_t *request = json_pack("{sssOss}", "op", "load", "recipe", recipe, "mode", "run");
    for (bool state = send_request(recording, request, &recording->load_id); state == GO_ON;)
        state = step(recording);
    return conclude(recording, err);
}
