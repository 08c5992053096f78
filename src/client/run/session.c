#include <string.h>

#include "base/paths.h"
#include "client/run/file_watcher.h"
#include "client/run/launch.h"
#include "client/run/run.h"
#include "wire/log_record.h"

// Each step returns this, or the operation's status.
#define GO_ON 1
// Time for a service manager, or a person, to bring a runtime back before `dev` launches its own.
#define RESTART_GRACE_NS (3 * TL_SECOND)

struct session {
    struct tl_call *call;
    json_t *recipe;
    enum tl_session_mode mode;
    struct tl_error *err;
    struct tl_connection connection;
    struct tl_watcher watcher;

    char stream[TL_NAME_SIZE]; // empty until a load has passed
    bool is_running;
    bool has_logged_error;
    bool has_failed_a_load;
    bool is_shutting_down; // the runtime is
    int64_t load_id;       // of the load that is under way, or 0
    int64_t end_id;        // once it has asked for the end
};

static const char *name_of(const struct session *session)
{
    return *session->stream ? session->stream : "the stream";
}

// A traceback may be longer than `err` holds, so the whole text is an item.
static int emit_error(struct session *session, const char *text)
{
    json_auto_t *item = json_pack("{so}", "error", tl_json_text(text));
    return tl_call_emit(session->call, (struct tl_item){item}, session->err) == -1 ? -1 : TL_FAILURE_EMITTED;
}

static int load(struct session *session)
{
    static const char *const modes[] = {"run", "dev", "kept", "run"};
    json_t *request = json_pack("{sssOsssb}", "op", "load", "recipe", session->recipe, "mode", modes[session->mode],
                                "strict", tl_call_flag(session->call, "strict"));
    if (tl_connection_send(&session->connection, request, session->err) < 0)
        return -1;
    session->load_id = session->connection.last_id;
    return GO_ON;
}

static int connect_and_load(struct session *session, int64_t grace_ns)
{
    session->is_running = session->is_shutting_down = false;
    int status = 0;
    // `dev` had a runtime before. The program may be missing only because it is being installed again.
    while ((status = tl_launch_and_connect(&session->connection, grace_ns, session->err)) < 0 &&
           status != TL_CANCELLED && grace_ns)
        tl_call_note(session->call, "%s; trying again", session->err->message);
    if (status == TL_CANCELLED && session->mode != TL_SESSION_KEPT)
        return 0;
    return status < 0 ? status : load(session);
}

static int ask_for_end(struct session *session)
{
    if (session->mode == TL_SESSION_KEPT)
        return TL_CANCELLED;
    if (session->end_id)
        return GO_ON;
    session->connection.cancel_fd = -1;
    if (tl_connection_send(&session->connection, json_pack("{ss}", "op", "end"), session->err) < 0)
        return -1;
    session->end_id = session->connection.last_id;
    return GO_ON;
}

static int on_disconnect(struct session *session)
{
    if (session->end_id)
        return 0;
    if (session->mode == TL_SESSION_DEV && (*session->stream || session->has_failed_a_load)) {
        tl_call_note(session->call, "the runtime has gone; %s will be loaded again once there is one",
                     name_of(session));
        return connect_and_load(session, RESTART_GRACE_NS);
    }
    char log[PATH_MAX] = TL_RUNTIME_LOG_FILE;
    tl_state_path(log, TL_RUNTIME_LOG_FILE, NULL);
    return tl_fail(session->err, "%s. Its streams ended with it; its own log is %s", session->err->message, log);
}

static int on_load_error(struct session *session, const json_t *reply, const char *error)
{
    // First, or a save that answers the error at once would pass for one that the load made.
    bool stays = session->mode == TL_SESSION_DEV && (*session->stream || !tl_call_flag(session->call, "strict"));
    if (stays)
        tl_watcher_accept_any_save(&session->watcher);
    tl_fail_refused(session->call->caller, reply, session->err);
    bool was_cut = strlen(session->err->message) < strlen(error);
    int status = emit_error(session, was_cut ? error : session->err->message);
    if (!stays)
        return status;
    session->has_failed_a_load = true;
    tl_call_note(session->call, "%s %s; save again to retry", name_of(session),
                 session->is_running ? "runs on as it was" : "is not running");
    return GO_ON;
}

static int on_load_reply(struct session *session, const json_t *reply)
{
    const char *error = tl_json_get_text(reply, "error", NULL);
    json_t *result = json_object_get(reply, "result");
    session->load_id = 0;
    if (session->end_id || session->is_shutting_down || tl_json_get_bool(result, "superseded"))
        return GO_ON;
    if (error)
        return on_load_error(session, reply, error);
    if (session->mode == TL_SESSION_KEPT)
        return tl_call_answer(session->call, json_incref(result), session->err);
    if (session->mode == TL_SESSION_DEV && !*session->stream)
        tl_call_note(session->call, "watching the .py files of %s; Ctrl-C ends the stream", session->watcher.project);
    tl_text_copy(session->stream, sizeof session->stream, tl_json_get_text(result, "stream", "the stream"));
    session->is_running = true;
    return GO_ON;
}

static int on_ended(struct session *session, const json_t *event)
{
    const char *because = tl_json_get_text(event, "because", "");
    session->is_running = false;
    if (strcmp(because, "strict") == 0 || (strcmp(because, "finished") == 0 && json_object_get(event, "failure"))) {
        const char *failure = tl_json_get_text(event, "failure", "--strict ended the stream");
        tl_fail(session->err, "%s", failure);
        return emit_error(session, failure);
    }
    if (session->mode == TL_SESSION_REPLAY && session->has_logged_error)
        return tl_fail(session->err, "not all of the recording could be replayed: the log above says why");
    if (session->end_id || strcmp(because, "shutdown") != 0)
        return 0;
    if (session->mode != TL_SESSION_DEV || !*session->stream)
        return tl_fail(session->err, "the runtime was shut down, and the stream with it. Run the command again");
    session->is_shutting_down = true;
    return GO_ON;
}

// One item for the whole batch, so that a flood costs the caller few writes.
static int on_log(struct session *session, const char *lines)
{
    json_auto_t *item = json_pack("{s[]}", "records");
    for (size_t size = 0; *lines; lines += size + (lines[size] == '\n')) {
        size = strcspn(lines, "\n");
        json_t *record = tl_log_record_parse(lines, size);
        session->has_logged_error |= strcmp(tl_json_get_text(record, "level", ""), "error") == 0;
        json_array_append_new(json_object_get(item, "records"), record);
    }
    return tl_call_emit(session->call, (struct tl_item){item}, session->err) == TL_CANCELLED ? ask_for_end(session)
                                                                                             : GO_ON;
}

static int on_message(struct session *session, const json_t *message)
{
    const char *event = tl_json_get_text(message, "event", "");
    int64_t id = tl_json_get_int(message, "id", -1);
    if (strcmp(event, "log") == 0)
        return on_log(session, tl_json_get_text(message, "lines", ""));
    if (strcmp(event, "ended") == 0)
        return on_ended(session, message);
    if (strcmp(event, "loader_output") == 0)
        tl_call_note(session->call, "%s", tl_json_get_text(message, "text", ""));
    if (strcmp(event, "programs") == 0)
        tl_watcher_watch_programs(&session->watcher, json_object_get(message, "changed_ns"));
    if (id == session->load_id)
        return on_load_reply(session, message);
    return id == session->end_id && !tl_json_get_bool(json_object_get(message, "result"), "had_stream") ? 0 : GO_ON;
}

static int step(struct session *session)
{
    TL_AUTO_MESSAGE struct tl_message message = {0};
    bool watches = session->mode == TL_SESSION_DEV && !session->end_id && !session->is_shutting_down;
    if (watches && tl_watcher_changed(&session->watcher)) {
        tl_call_note(session->call, "a file changed: reloading");
        return load(session);
    }
    struct tl_connection_wait wait = {.until_ns = watches ? session->watcher.due_ns : TL_FOREVER,
                                      .other_fd = watches ? session->watcher.fd : -1,
                                      .is_owed = session->end_id || (session->load_id && !*session->stream)};
    int status = tl_connection_next(&session->connection, wait, &message, session->err);
    if (status == TL_CANCELLED)
        return ask_for_end(session);
    if (status == TL_RUNTIME_LOST)
        return on_disconnect(session);
    if (status < 0)
        return status;
    return status > 0 ? on_message(session, message.body) : GO_ON;
}

int tl_session_run(struct tl_call *call, json_t *recipe, enum tl_session_mode mode, struct tl_error *err)
{
    const char *project = tl_json_get_text(recipe, "project", ""), *file = tl_json_get_text(recipe, "file", "");
    struct session session = {
        call, recipe, mode, err, tl_connection_for(call->caller), .watcher = {call, project, file, -1}};
    bool is_ready = recipe && (mode != TL_SESSION_DEV || tl_watcher_open(&session.watcher, err) == 0);
    int status = is_ready ? connect_and_load(&session, 0) : -1;
    while (status == GO_ON)
        status = step(&session);
    tl_connection_close(&session.connection);
    tl_watcher_close(&session.watcher);
    json_decref(recipe);
    return status;
}
