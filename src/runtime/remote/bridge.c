// Joining and leaving, and the bridge's processes: starting one, handling its messages, and starting another when it
// ends.
#include "runtime/remote/bridge.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/paths.h"
#include "runtime/frames.h"
#include "wire/joined.h"
#include "wire/json.h"

#define FIRST_BACKOFF_NS (100 * TL_MILLISECOND)
#define LONGEST_BACKOFF_NS (10 * TL_SECOND)
#define HEALTHY_NS (10 * TL_SECOND)
// For sending what is queued, and saying goodbye.
#define TIME_TO_END_NS (2 * TL_SECOND)
#define REJOIN_TIMEOUT_NS (15 * TL_SECOND)
// One that leaves this much unread is stuck.
#define LARGEST_BACKLOG (32 * TL_MIB)

struct tl_rejoin {
    struct tl_rejoin *next;
    struct tl_request request;
    int64_t until_ns;
};

// NULL while it is connected.
static const char *reason_of(const struct tl_bridge_process *bridge)
{
    if (!bridge->joined)
        return bridge->damage;
    return bridge->is_connected ? NULL : bridge->reason ? bridge->reason : "still connecting";
}

static void note_server(struct tl_bridge_process *bridge, bool is_connected, enum tl_error_code code,
                        const char *reason)
{
    bridge->code = code;
    struct tl_error text;
    tl_fail(&text, "%.500s", reason);
    if (is_connected ? bridge->is_connected : bridge->reason && strcmp(bridge->reason, text.message) == 0)
        return;
    json_auto_t *url = tl_joined_shown_url(bridge->joined);
    if (is_connected)
        tl_journal_log(bridge->runtime->own_log, TL_INFO, "connected to %s", json_string_value(url));
    else
        tl_journal_log(bridge->runtime->own_log, TL_WARN, "not connected: %s", text.message);
    free(bridge->reason);
    bridge->reason = is_connected ? NULL : tl_strdup(text.message);
    bridge->is_connected = is_connected;
}

static void on_message(void *owner, const json_t *body)
{
    struct tl_bridge_process *bridge = owner;
    const char *op = tl_json_get_text(body, "op", "");
    if (bridge->is_ending)
        return;
    if (strcmp(op, "server") == 0)
        note_server(bridge, tl_json_get_bool(body, "connected"),
                    tl_error_code_named(tl_json_get_text(body, "code", "")),
                    tl_json_get_text(body, "reason", "no reason given"));
    else if (strcmp(op, "want") == 0)
        tl_exports_want(bridge, tl_json_get_text(body, "address", ""));
    else if (strcmp(op, "unwant") == 0)
        tl_exports_unwant(bridge, tl_json_get_text(body, "address", ""));
    else if (strcmp(op, "import") == 0)
        tl_imports_on_status(bridge, body);
    else if (strcmp(op, "output_removed") == 0)
        tl_imports_on_removed(bridge, body);
}

static void on_line(void *owner, int fd, const char *text, size_t size)
{
    const struct tl_bridge_process *bridge = owner;
    tl_journal_log(bridge->runtime->own_log, fd == STDOUT_FILENO ? TL_INFO : TL_WARN, "bridge: %.*s", (int)size, text);
}

static void fail(struct tl_bridge_process *bridge, const char *reason)
{
    if (tl_now_ns() - bridge->node->launched_ns > HEALTHY_NS)
        bridge->backoff_ns = 0;
    bridge->backoff_ns = bridge->backoff_ns ? TL_MIN(2 * bridge->backoff_ns, LONGEST_BACKOFF_NS) : FIRST_BACKOFF_NS;
    bridge->restart_ns = tl_now_ns() + bridge->backoff_ns;
    note_server(bridge, false, TL_ERR_NO_BRIDGE, reason);
    tl_runtime_mark_dirty(bridge->runtime);
}

static void on_process_exit(void *owner, const char *how)
{
    struct tl_bridge_process *bridge = owner;
    struct tl_error reason;
    tl_fail(&reason, "the bridge %s", how);
    if (!bridge->is_ending)
        fail(bridge, reason.message);
    bridge->node->process = NULL;
    bridge->node->is_started = bridge->is_ending = false;
    bridge->kill_ns = 0;
    tl_exports_clear(bridge);
    tl_imports_after_exit(bridge);
    tl_frames_evict(bridge->runtime->frames, bridge->node->holder);
}

static json_t *make_recipe(void)
{
    json_t *variables = json_array();
    for (char **variable = environ; *variable; variable++)
        json_array_append_new(variables, tl_json_escape_bytes(*variable));
    return json_pack("{so}", "environment", variables);
}

static void launch(struct tl_bridge_process *bridge)
{
    static const struct tl_process_hooks hooks = {on_message, on_line, NULL, on_process_exit};
    struct tl_runtime *runtime = bridge->runtime;
    struct tl_node *node = bridge->node;
    TL_AUTO_FREE char *launcher = tl_json_unescape_bytes(json_object_get(bridge->joined, "launcher"));
    json_auto_t *command = json_pack("[os]", launcher ? json_string_nocheck(launcher) : NULL, "bridge");
    json_auto_t *recipe = make_recipe();
    struct tl_error err;
    node->launched_ns = tl_now_ns();
    if (!(node->process = tl_process_start(runtime, command, recipe, &hooks, bridge, &err))) {
        fail(bridge, err.message);
        return;
    }
    node->process->control.messages_sent = &node->page->messages_sent;
    node->is_started = true;
    int fds[] = {node->page_fd, node->wake_fd, tl_frames_pool(runtime->frames)->fd};
    tl_node_send(node,
                 json_pack("{sssisssssOsI}", "op", "setup", "protocol", TL_PROTOCOL, "runtime_id", runtime->id,
                           "machine", runtime->machine, "joined", bridge->joined, "holder", (json_int_t)node->holder),
                 fds, TL_LENGTH(fds));
    tl_imports_announce(bridge);
}

// The end of its control socket is its order to exit.
static void end_process(struct tl_bridge_process *bridge)
{
    if (!bridge->node || !bridge->node->process || bridge->is_ending)
        return;
    bridge->is_ending = true;
    bridge->kill_ns = tl_now_ns() + TIME_TO_END_NS;
}

static void reconcile_ending(struct tl_bridge_process *bridge)
{
    struct tl_process *process = bridge->node->process;
    if (tl_peer_is_open(&process->control) && !process->control.has_send_failed) {
        process->control.has_send_failed = true;
        shutdown(process->control.channel.fd, SHUT_WR);
        atomic_fetch_add(&bridge->node->page->messages_sent, 1);
    }
    if (tl_runtime_is_due(bridge->runtime, bridge->kill_ns))
        tl_process_kill(process);
}

// One that cannot be told to cut a link must not run on. The short wait lets one that is dying show its own cause.
static void reconcile_running(struct tl_bridge_process *bridge)
{
    const struct tl_peer *control = &bridge->node->process->control;
    if (!bridge->kill_ns &&
        (!tl_peer_is_open(control) || control->has_send_failed || control->channel.backlog > LARGEST_BACKLOG))
        bridge->kill_ns = tl_now_ns() + FIRST_BACKOFF_NS;
    if (bridge->kill_ns && tl_runtime_is_due(bridge->runtime, bridge->kill_ns))
        tl_process_kill(bridge->node->process);
}

static void answer_rejoins(struct tl_bridge_process *bridge)
{
    bool is_decided = !bridge->is_ending && (!bridge->joined || bridge->is_connected || bridge->reason);
    while (bridge->rejoins && (is_decided || tl_runtime_is_due(bridge->runtime, bridge->rejoins->until_ns))) {
        struct tl_rejoin *rejoin = bridge->rejoins;
        bridge->rejoins = rejoin->next;
        tl_request_answer(bridge->runtime, rejoin->request, tl_bridge_process_report(bridge), NULL, 0);
        free(rejoin);
    }
}

void tl_bridge_process_reconcile(struct tl_bridge_process *bridge)
{
    struct tl_runtime *runtime = bridge->runtime;
    tl_imports_reconcile(bridge);
    // After the streams, so that their last bags still leave.
    if (runtime->is_stopping && !runtime->streams)
        end_process(bridge);
    if (bridge->joined && !bridge->node->process && !runtime->is_stopping &&
        tl_runtime_is_due(runtime, bridge->restart_ns))
        launch(bridge);
    if (bridge->node && bridge->node->process)
        bridge->is_ending ? reconcile_ending(bridge) : reconcile_running(bridge);
    if (bridge->node) // once it has ever joined
        tl_exports_reconcile(bridge);
    answer_rejoins(bridge);
}

static int make_node(struct tl_bridge_process *bridge, struct tl_error *err)
{
    static const struct tl_plan_node spec = {.name = "bridge"};
    if (!bridge->node && !(bridge->node = tl_node_create(bridge->runtime, &spec, err)))
        return -1;
    bridge->node->state = TL_RUNNING;
    return 0;
}

// On the loop, as it happens only at the start, and when a command has just written the file.
static void read_joined(struct tl_bridge_process *bridge)
{
    struct tl_runtime *runtime = bridge->runtime;
    struct tl_error err;
    json_decref(bridge->joined);
    free(bridge->damage);
    free(bridge->reason);
    bridge->damage = bridge->reason = NULL;
    bridge->is_connected = false;
    bridge->backoff_ns = bridge->restart_ns = 0;
    if (tl_joined_read(&bridge->joined, &err) < 0 || (bridge->joined && make_node(bridge, &err) < 0)) {
        json_decref(bridge->joined);
        bridge->joined = NULL;
        bridge->damage = tl_strdup(err.message);
        tl_journal_log(runtime->own_log, TL_ERROR, "not joined: %s", err.message);
    }
    if (bridge->joined)
        tl_text_copy(runtime->machine, sizeof runtime->machine, tl_json_get_text(bridge->joined, "machine", ""));
    else
        tl_machine_name(runtime->machine);
    bridge->code = bridge->joined ? TL_ERR_NO_BRIDGE : TL_ERR_NOT_JOINED;
}

int tl_bridge_process_rejoin(struct tl_bridge_process *bridge, struct tl_request request, struct tl_error *err)
{
    struct tl_rejoin *rejoin = tl_malloc(sizeof *rejoin);
    if (!rejoin)
        return tl_fail(err, "the runtime is out of memory");
    *rejoin = (struct tl_rejoin){.request = request, .until_ns = tl_now_ns() + REJOIN_TIMEOUT_NS};
    TL_APPEND(bridge->rejoins, rejoin);
    end_process(bridge);
    read_joined(bridge);
    tl_exports_clear(bridge);
    return 0;
}

struct tl_bridge_process *tl_bridge_process_create(struct tl_runtime *runtime, struct tl_error *err)
{
    struct tl_bridge_process *bridge = tl_calloc(1, sizeof *bridge);
    if (!bridge) {
        tl_fail_errno(err, "cannot start the runtime");
        return NULL;
    }
    bridge->runtime = runtime;
    read_joined(bridge);
    return bridge;
}

void tl_bridge_process_destroy(struct tl_bridge_process *bridge)
{
    if (!bridge)
        return;
    for (struct tl_rejoin *rejoin = bridge->rejoins, *next; rejoin; rejoin = next) {
        next = rejoin->next;
        free(rejoin);
    }
    tl_imports_free(bridge);
    tl_node_destroy(bridge->node);
    json_decref(bridge->ends);
    json_decref(bridge->joined);
    free(bridge->damage);
    free(bridge->reason);
    free(bridge);
}

bool tl_bridge_process_may_reach(const struct tl_bridge_process *bridge, const char *machine, struct tl_error *why)
{
    if (bridge->is_connected)
        return true;
    json_auto_t *url = tl_joined_shown_url(bridge->joined);
    // The bridge's own reasons name the server already.
    if (bridge->joined && bridge->code != TL_ERR_NO_BRIDGE)
        tl_fail_as(why, bridge->code, "%s", reason_of(bridge));
    else if (bridge->joined)
        tl_fail_as(why, bridge->code, "no connection to the server %s: %s", json_string_value(url), reason_of(bridge));
    else if (bridge->damage)
        tl_fail_as(why, bridge->code, "%s cannot be reached, as this machine, %s, is not joined: %s", machine,
                   bridge->runtime->machine, bridge->damage);
    else
        tl_fail_as(why, bridge->code, "%s cannot be reached, as this machine, %s, is not joined: run `tatolab join`",
                   machine, bridge->runtime->machine);
    return false;
}

json_t *tl_bridge_process_report(const struct tl_bridge_process *bridge)
{
    const char *reason = reason_of(bridge);
    return json_pack("{sbso*sbso*ss*so}", "joined", bridge->joined != NULL, "url", tl_joined_shown_url(bridge->joined),
                     "connected", bridge->is_connected, "reason", reason ? tl_json_text(reason) : NULL, "code",
                     reason ? tl_error_code_name(bridge->code) : NULL, "exported", tl_exports_report(bridge));
}
