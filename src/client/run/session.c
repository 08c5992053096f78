#include "cli/session.h"

#include <string.h>

#include "base/paths.h"
#include "base/text.h"
#include "cli/file_watcher.h"
#include "cli/interrupt.h"
#include "cli/launch.h"
#include "cli/render/log_format.h"
#include "cli/render/output.h"
#include "cli/render/present.h"
#include "wire/json.h"
#include "wire/log_record.h"

// Each step returns this, or the exit status.
#define GO_ON (-1)
// Time for a service manager, or a person, to bring a runtime back before `dev` launches its own.
#define RESTART_GRACE_NS (3 * TL_SECOND)

struct session {
    json_t *recipe;
    enum tl_session_mode mode;
    bool strict;
    struct tl_connection connection;
    struct tl_saves saves;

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

static int load(struct session *session)
{
    static const char *const modes[] = {"run", "dev", "kept", "run"};
    struct tl_error err;
    json_t *request = json_pack("{sssOsssb}", "op", "load", "recipe", session->recipe, "mode", modes[session->mode],
                                "strict", session->strict);
    if (tl_connection_send(&session->connection, request, &err) < 0)
        return tl_say_error(err.message);
    session->load_id = session->connection.last_id;
    return GO_ON;
}

static int give_up_keeping(void)
{
    tl_say("interrupted: `tatolab streams` shows whether the stream was kept");
    tl_interrupt_pass_on();
    return TL_EXIT_REFUSED;
}

static int connect_and_load(struct session *session, int64_t grace_ns)
{
    struct tl_error err;
    session->is_running = session->is_shutting_down = false;
    int status = tl_launch_and_connect(&session->connection, grace_ns, &err);
    // `dev` had a runtime before. The program may be missing only because it is being installed again.
    while (status < 0 && status != TL_CANCELLED && grace_ns) {
        tl_say("%s; trying again", err.message);
        status = tl_launch_and_connect(&session->connection, grace_ns, &err);
    }
    if (status == TL_CANCELLED)
        return session->mode == TL_SESSION_KEPT ? give_up_keeping() : TL_EXIT_DONE;
    return status < 0 ? tl_say_error(err.message) : load(session);
}

static int ask_for_end(struct session *session)
{
    struct tl_error err;
    if (session->mode == TL_SESSION_KEPT)
        return give_up_keeping();
    if (session->end_id)
        return GO_ON;
    session->connection.cancel_fd = -1;
    if (tl_connection_send(&session->connection, json_pack("{ss}", "op", "end"), &err) < 0)
        return tl_say_error(err.message);
    session->end_id = session->connection.last_id;
    return GO_ON;
}

static int take_loss(struct session *session, struct tl_error *err)
{
    if (session->end_id)
        return TL_EXIT_DONE;
    if (session->mode == TL_SESSION_DEV && (*session->stream || session->has_failed_a_load)) {
        tl_say("the runtime has gone; %s will be loaded again once there is one", name_of(session));
        return connect_and_load(session, RESTART_GRACE_NS);
    }
    char log[PATH_MAX] = TL_RUNTIME_LOG_FILE;
    tl_state_path(log, TL_RUNTIME_LOG_FILE, NULL);
    tl_fail(err, "%s. Its streams ended with it; its own log is %s", err->message, log);
    return tl_say_error(err->message);
}

static int take_load_reply(struct session *session, const json_t *reply)
{
    const char *error = tl_json_get_text(reply, "error", NULL);
    const json_t *result = json_object_get(reply, "result");
    session->load_id = 0;
    if (session->end_id || session->is_shutting_down || tl_json_get_bool(result, "superseded"))
        return GO_ON;
    if (error) {
        // First, or a save that answers the error at once would pass for one that the load made.
        bool stays = session->mode == TL_SESSION_DEV && (*session->stream || !session->strict);
        if (stays)
            tl_saves_take_any(&session->saves);
        int status = tl_say_error(error);
        if (!stays)
            return status;
        session->has_failed_a_load = true;
        tl_say("%s %s; save again to retry", name_of(session),
               session->is_running ? "runs on as it was" : "is not running");
        return GO_ON;
    }
    bool is_first = !*session->stream;
    tl_text_copy(session->stream, sizeof session->stream, tl_json_get_text(result, "stream", "the stream"));
    session->is_running = true;
    if (session->mode == TL_SESSION_KEPT) {
        tl_buffer_printf(tl_out(), "started %s\n", session->stream);
        if (json_object_get(result, "replaced"))
            tl_say("It replaces %s, which this command had kept under its function's old name.",
                   tl_json_get_text(result, "replaced", ""));
        tl_warn_of_failed_nodes(result);
        tl_say("It is kept until `tatolab rm %s`. Follow it with `tatolab logs --stream %s -f`.", session->stream,
               session->stream);
        return TL_EXIT_DONE;
    }
    if (session->mode == TL_SESSION_DEV && is_first)
        tl_say("watching the .py files of %s; Ctrl-C ends the stream", session->saves.project);
    return GO_ON;
}

static int take_end(struct session *session, const json_t *event)
{
    const char *because = tl_json_get_text(event, "because", "");
    session->is_running = false;
    if (strcmp(because, "strict") == 0) {
        TL_AUTO_BUFFER struct tl_buffer text = {0};
        tl_buffer_printf(&text, "%s", tl_json_get_text(event, "failure", "--strict ended the stream"));
        return tl_say_error(tl_buffer_text(&text));
    }
    if (strcmp(because, "finished") == 0 && json_object_get(event, "failure"))
        return tl_say_error(tl_json_get_text(event, "failure", ""));
    if (session->mode == TL_SESSION_REPLAY && session->has_logged_error)
        return tl_say_error("not all of the recording could be replayed: the log above says why");
    if (session->end_id || strcmp(because, "shutdown") != 0)
        return TL_EXIT_DONE;
    if (session->mode != TL_SESSION_DEV || !*session->stream)
        return tl_say_error("the runtime was shut down, and the stream with it. Run the command again");
    session->is_shutting_down = true;
    return GO_ON;
}

static int print_log(struct session *session, const char *lines)
{
    while (*lines) {
        size_t size = strcspn(lines, "\n");
        json_auto_t *record = tl_log_record_parse(lines, size);
        session->has_logged_error |= strcmp(tl_json_get_text(record, "level", ""), "error") == 0;
        if (record)
            tl_print_record_text(record, false);
        lines += size + (lines[size] == '\n');
    }
    return tl_out_flush() ? GO_ON : ask_for_end(session);
}

static int take_message(struct session *session, const json_t *message)
{
    const char *event = tl_json_get_text(message, "event", "");
    int64_t id = tl_json_get_int(message, "id", -1);
    if (strcmp(event, "log") == 0)
        return print_log(session, tl_json_get_text(message, "lines", ""));
    if (strcmp(event, "ended") == 0)
        return take_end(session, message);
    if (strcmp(event, "loader_output") == 0)
        tl_say("%s", tl_json_get_text(message, "text", ""));
    if (strcmp(event, "programs") == 0)
        tl_saves_watch_programs(&session->saves, json_object_get(message, "changed_ns"));
    if (id == session->load_id)
        return take_load_reply(session, message);
    if (id == session->end_id && !tl_json_get_bool(json_object_get(message, "result"), "had_stream"))
        return TL_EXIT_DONE;
    return GO_ON;
}

static int step(struct session *session)
{
    struct tl_error err;
    TL_AUTO_MESSAGE struct tl_message message = {0};
    bool watches = session->mode == TL_SESSION_DEV && !session->end_id && !session->is_shutting_down;
    if (watches && tl_saves_changed(&session->saves)) {
        tl_say("a file changed: reloading");
        return load(session);
    }
    struct tl_connection_wait wait = {.until_ns = watches ? session->saves.due_ns : TL_FOREVER,
                                      .other_fd = watches ? session->saves.fd : -1,
                                      .is_owed = session->end_id || (session->load_id && !*session->stream)};
    int status = tl_connection_next(&session->connection, wait, &message, &err);
    if (status == TL_CANCELLED)
        return ask_for_end(session);
    if (status == TL_RUNTIME_LOST)
        return take_loss(session, &err);
    if (status < 0)
        return tl_say_error(err.message);
    return status > 0 ? take_message(session, message.body) : GO_ON;
}

int tl_session(json_t *recipe, enum tl_session_mode mode, bool strict)
{
    struct tl_error err;
    int cancel_fd = tl_interrupt_open(mode != TL_SESSION_KEPT, &err);
    struct session session = {recipe, mode, strict, TL_CONNECTION_INIT(cancel_fd), .saves.fd = -1};
    const char *project = tl_json_get_text(recipe, "project", ""), *file = tl_json_get_text(recipe, "file", "");
    bool is_ready =
        cancel_fd >= 0 && (mode != TL_SESSION_DEV || tl_saves_open(&session.saves, project, file, &err) == 0);

    int status = is_ready ? connect_and_load(&session, 0) : tl_say_error(err.message);
    while (status == GO_ON)
        status = step(&session);
    tl_connection_close(&session.connection);
    tl_saves_close(&session.saves);
    return status;
}
