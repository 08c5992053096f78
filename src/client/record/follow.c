#include "cli/record_session.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/util.h"
#include "cli/record_plan.h"
#include "cli/render/output.h"
#include "wire/json.h"
#include "wire/log_record.h"

#define PROGRESS_EVERY_NS (250 * TL_MILLISECOND)

// Each step returns one of these.
#define GO_ON true
#define OVER false

static double megabytes(const struct tl_recording *recording)
{
    struct stat status;
    return fstat(recording->file, &status) == 0 ? (double)status.st_size / 1e6 : 0;
}

static void clear_progress(struct tl_recording *recording)
{
    if (recording->shows_progress)
        fputs("\r\033[K", stderr);
    recording->shows_progress = false;
}

static void show_progress(struct tl_recording *recording, const json_t *graph)
{
    const json_t *links = json_object_get(graph, "links");
    int64_t received = 0, dropped = 0;
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *metrics = json_object_get(json_array_get(links, i), "metrics");
        received += tl_json_get_int(metrics, "received", 0);
        dropped += tl_json_get_int(metrics, "dropped", 0);
    }
    fprintf(stderr, "\r%.0f s, %jd bags, %jd dropped, %.1f MB\033[K",
            (double)(tl_now_ns() - recording->started_ns) / 1e9, (intmax_t)received, (intmax_t)dropped,
            megabytes(recording));
    recording->shows_progress = true;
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

static void take_start(struct tl_recording *recording)
{
    const char *terminal = getenv("TERM");
    bool has_screen = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    recording->started_ns = tl_now_ns();
    recording->progress_due_ns = has_screen ? recording->started_ns : TL_FOREVER;
    tl_say("recording to %s, as the stream %s; Ctrl-C ends it", recording->path, recording->stream);
}

static void take_totals(struct tl_recording *recording, const json_t *attrs)
{
    int64_t written = tl_json_get_int(attrs, "written", 0), dropped = tl_json_get_int(attrs, "dropped", 0);
    recording->written += written;
    recording->dropped += dropped;
    tl_say("%s: %jd written, %jd dropped, of %jd sent", tl_json_get_text(attrs, "channel", ""), (intmax_t)written,
           (intmax_t)dropped, (intmax_t)(written + dropped));
}

static bool take_close(struct tl_recording *recording, const json_t *attrs)
{
    const char *failure = tl_json_get_text(attrs, "failure", NULL);
    if (failure)
        note_failure(recording, "cannot write the recording: ", failure);
    recording->is_closed = true;
    return ask_for_end(recording);
}

// The recorder says how it is doing in the attributes of its log records.
static bool take_record(struct tl_recording *recording, const json_t *record)
{
    const json_t *attrs = json_object_get(record, "attrs");
    const char *message = tl_json_get_text(record, "message", "");
    if (recording->is_closed)
        return GO_ON;
    clear_progress(recording);
    if (strcmp(tl_json_get_text(record, "level", ""), "error") == 0) {
        // A traceback may follow, which the stream's log keeps.
        TL_AUTO_FREE char *headline = strndup(message, strcspn(message, "\n"));
        note_failure(recording, "the recorder ", headline ? headline : message);
        return ask_for_end(recording);
    }
    if (tl_json_get_bool(attrs, "closed"))
        return take_close(recording, attrs);
    if (tl_json_get_bool(attrs, "recording"))
        take_start(recording);
    else if (json_object_get(attrs, "written"))
        take_totals(recording, attrs);
    else if (strncmp(message, TL_RECORDER_INPUT " ", sizeof TL_RECORDER_INPUT) == 0) // a link waits, or is back
        tl_say("the recorder%s", message + strlen(TL_RECORDER_INPUT));
    return GO_ON;
}

static bool take_log(struct tl_recording *recording, const char *lines)
{
    for (size_t size = 0; *lines; lines += size + (lines[size] == '\n')) {
        size = strcspn(lines, "\n");
        json_auto_t *record = tl_log_record_parse(lines, size);
        if (record && take_record(recording, record) == OVER)
            return OVER;
    }
    return GO_ON;
}

static bool take_message(struct tl_recording *recording, const json_t *message)
{
    const char *event = tl_json_get_text(message, "event", ""), *error = tl_json_get_text(message, "error", NULL);
    const json_t *result = json_object_get(message, "result");
    int64_t id = tl_json_get_int(message, "id", -1);
    if (strcmp(event, "log") == 0)
        return take_log(recording, tl_json_get_text(message, "lines", ""));
    if (strcmp(event, "ended") == 0 && strcmp(tl_json_get_text(message, "because", ""), "shutdown") == 0)
        return note_failure(recording, "the runtime was shut down", "");
    if (strcmp(event, "ended") == 0 || (id == recording->end_id && !tl_json_get_bool(result, "had_stream")))
        return OVER;
    if (id == recording->load_id && error && !recording->end_id)
        return note_failure(recording, "", error);
    if (id == recording->graph_id && !recording->end_id) {
        recording->progress_due_ns = tl_now_ns() + PROGRESS_EVERY_NS;
        show_progress(recording, result);
    }
    return GO_ON;
}

static bool step(struct tl_recording *recording)
{
    bool is_running = recording->started_ns && !recording->end_id;
    int64_t progress_ns = is_running ? recording->progress_due_ns : TL_FOREVER;
    int64_t end_ns = is_running && recording->duration_ns ? recording->started_ns + recording->duration_ns : TL_FOREVER;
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
    return status > 0 ? take_message(recording, message.body) : GO_ON;
}

static int report(struct tl_recording *recording)
{
    struct tl_error *failure = &recording->failure;
    if (!recording->is_closed)
        note_failure(recording, recording->started_ns ? "the recorder was killed" : "ended before it began", "");
    if (failure->message[0]) {
        struct stat status;
        if (recording->started_ns && fstat(recording->file, &status) == 0 && status.st_nlink)
            tl_fail(failure, "%s. %s holds what came before, and replays up to there", failure->message,
                    recording->path);
        return tl_say_error(failure->message);
    }
    if (recording->dropped)
        tl_say("warning: %jd bags came faster than they could be written. The file says where they were dropped",
               (intmax_t)recording->dropped);
    tl_out_printable(recording->path);
    tl_buffer_printf(tl_out(), ": %jd bags written, %jd dropped, %.1f MB\n", (intmax_t)recording->written,
                     (intmax_t)recording->dropped, megabytes(recording));
    return TL_EXIT_DONE;
}

int tl_recording_run(struct tl_recording *recording, json_t *recipe)
{
    const char *name = tl_json_get_text(json_object_get(recipe, "plan"), "name", "");
    tl_text_copy(recording->stream, sizeof recording->stream, name);
    json_t *request = json_pack("{sssOss}", "op", "load", "recipe", recipe, "mode", "run");
    for (bool state = send_request(recording, request, &recording->load_id); state == GO_ON;)
        state = step(recording);
    clear_progress(recording);
    return report(recording);
}
