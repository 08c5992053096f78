// A node's processes: starting one, handling its messages, and starting another when it fails.
#include <signal.h>
#include <string.h>

#include "base/fd.h"
#include "base/heap.h"
#include "runtime/frames.h"
#include "runtime/inspect/failed_call.h"
#include "runtime/inspect/history.h"
#include "runtime/plan/change.h"
#include "runtime/supervise/replicas.h"
#include "runtime/supervise/wiring.h"
#include "wire/json.h"

#define FIRST_BACKOFF_NS (100 * TL_MILLISECOND)
#define LONGEST_BACKOFF_NS (30 * TL_SECOND)
// A node that ran this long was healthy, so its next failure counts as a first.
#define HEALTHY_NS (10 * TL_SECOND)
// A node that crashes less often than this is not one that keeps crashing.
#define LONG_RUN_NS (600 * TL_SECOND)
// A call that holds up a stop is interrupted this long before the node would be killed, once it has run for a while.
// One that began too late for that is interrupted at the last moment.
#define INTERRUPT_LEAD_NS (2 * TL_SECOND)
#define INTERRUPT_AFTER_NS TL_SECOND
#define LAST_INTERRUPT_LEAD_NS (500 * TL_MILLISECOND)
#define INTERRUPT_POLL_NS (100 * TL_MILLISECOND)
// A node that is still in `setup` has nothing to drain, and may be in a long import.
#define TIME_TO_END_SETUP_NS TL_SECOND
#define MAX_IMPORTS 10000

void tl_node_send_event(const struct tl_node *node, json_t *event)
{
    if (node->stream->owner && tl_json_get_bool(node->stream->graph.recipe, "wants_events"))
        tl_client_tell(node->stream->owner, event);
    else
        json_decref(event);
}

static void set_deadline(struct tl_node *node, int64_t from_now_ns)
{
    int64_t deadline = tl_now_ns() + from_now_ns;
    node->kill_ns = node->kill_ns ? TL_MIN(node->kill_ns, deadline) : deadline;
    tl_runtime_mark_dirty(node->runtime);
}

// Such a source has no way to go on from where it was.
static bool has_played_part_of_a_file(const struct tl_node *node)
{
    bool has_sent = false;
    for (size_t i = 0; i < node->output_count; i++)
        has_sent |= tl_ring_head(&node->outputs[i].ring) != node->outputs[i].head_at_load;
    return has_sent &&
           (tl_json_get_bool(node->spec->json, "unpaced") || json_object_get(node->spec->json, "fingerprint"));
}

static void fail(struct tl_node *node, const char *reason, const char *trace)
{
    if (node->is_done)
        return;
    if (node->is_started && tl_now_ns() - node->started_ns > HEALTHY_NS)
        node->backoff_ns = 0;
    if (node->is_started) {
        node->last_run_ns = tl_now_ns() - node->started_ns;
        node->crashes = node->last_run_ns > LONG_RUN_NS ? 1 : node->crashes + 1;
    }
    node->has_repeated |= has_played_part_of_a_file(node);
    bool is_repeat = node->backoff_ns && node->error_reason && strcmp(node->error_reason, reason) == 0;
    node->same_failures = is_repeat ? node->same_failures + 1 : 1;
    node->backoff_ns = node->backoff_ns ? TL_MIN(2 * node->backoff_ns, LONGEST_BACKOFF_NS) : FIRST_BACKOFF_NS;
    free(node->error_reason);
    node->error_reason = tl_strdup(reason);
    node->state = TL_FAILED;
    node->failures++;
    node->failed_ns = node->failed_ns ? node->failed_ns : tl_now_ns();
    node->awaited_until_ns = 0;
    node->has_tried_setup = node->is_done = true;
    node->restart_ns = tl_now_ns() + node->backoff_ns;
    set_deadline(node, node->spec->grace_ns);
    tl_node_log_failure(node, trace);
    tl_node_send_event(node, json_pack("{ssso}", "event", "node_failed", "reason", tl_json_text(reason)));
}

static void finish(struct tl_node *node)
{
    if (node->is_done)
        return;
    node->has_tried_setup = node->is_done = true;
    node->has_finished = !node->is_leaving && !node->wants_restart;
    node->has_followed = node->has_finished && node->told == TL_TOLD_TO_DRAIN;
    node->state = node->wants_restart && !node->is_leaving ? TL_PENDING : TL_STOPPED;
    set_deadline(node, node->spec->grace_ns);
    if (node->has_finished)
        tl_node_log(node, TL_INFO, "finished");
}

static void note_import(struct tl_node *node, const json_t *body)
{
    const char *path = tl_json_get_text(body, "path", "");
    node->imported = node->imported ? node->imported : json_object();
    if (json_object_size(node->imported) < MAX_IMPORTS)
        json_object_set(node->imported, path, json_object_get(body, "digest"));
}

// The node goes on when the other end of the debugger's socket is closed.
static void leave_breakpoint(struct tl_node *node)
{
    json_decref(node->breakpoint);
    node->breakpoint = NULL;
    node->resumed_ns = tl_now_ns();
    tl_close(&node->debugger_fd);
}

static void note_breakpoint(struct tl_node *node, const json_t *body)
{
    struct tl_message *message = node->process->control.message;
    const char *place = tl_json_get_text(body, "place", NULL);
    leave_breakpoint(node);
    if (!place || !message->fd_count || node->told == TL_TOLD_TO_STOP || node->is_leaving)
        return;
    node->breakpoint = tl_stream_show(node->stream, place);
    node->debugger_fd = tl_take_fd(&message->fds[0]);
    tl_node_log(node, TL_WARN, "paused at a breakpoint, %s. `tatolab debug %s %s` opens its prompt", place,
                node->stream->name, node->spec->name);
}

static void on_message(void *owner, const json_t *body)
{
    struct tl_node *node = owner;
    const char *op = tl_json_get_text(body, "op", "");
    // What it logged before this belongs before it in the log.
    tl_process_drain(node->process);
    tl_history_resume(node->runtime);
    if (strcmp(op, "ready") == 0) {
        node->is_set_up = node->has_tried_setup = true;
        node->awaited_until_ns = 0;
        json_decref(node->live_fields);
        node->live_fields = json_incref(json_object_get(body, "live"));
        node->state = node->is_done ? node->state : TL_PENDING;
    } else if (strcmp(op, "finished") == 0) {
        finish(node);
    } else if (strcmp(op, "failed") == 0) {
        fail(node, tl_json_get_text(body, "reason", "it gave no reason"), tl_json_get_text(body, "trace", NULL));
    } else if (strcmp(op, "configured") == 0) {
        tl_change_on_reply(node, body);
    } else if (strcmp(op, "read_out") == 0) {
        node->has_read_out = true;
    } else if (strcmp(op, "breakpoint") == 0) {
        note_breakpoint(node, body);
    } else if (strcmp(op, "imported") == 0) {
        note_import(node, body);
    } else if (strcmp(op, "report") == 0) {
        tl_node_send_event(node, json_pack("{sssO*}", "event", "report", "report", json_object_get(body, "report")));
    }
}

static void on_process_exit(void *owner, const char *how)
{
    struct tl_node *node = owner;
    struct tl_error reason;
    tl_fail(&reason, "its process %s", how);
    fail(node, reason.message, NULL);
    uint32_t tasks = atomic_exchange(&node->page->tasks, 0);
    if (tasks && node->state == TL_FAILED)
        tl_node_log(node, TL_WARN, "async calls and spawned tasks that were lost with its process: %u", tasks);
    tl_node_log_losses(node);
    tl_change_on_reply(node, NULL);
    tl_failed_call_collect_last(node);
    tl_history_resume(node->runtime);
    leave_breakpoint(node);

    node->process = NULL;
    node->is_set_up = node->is_started = node->was_interrupted = false;
    node->told = TL_TOLD_NOTHING;
    node->restart_ns = tl_now_ns() + node->backoff_ns;
    tl_store(&node->page->call_started_ns, 0, relaxed);
    tl_store(&node->page->is_in_start, false, relaxed);
    tl_store(&node->page->frames_held, 0, relaxed);
    tl_frames_evict(node->runtime->frames, node->holder);
    tl_wiring_after_exit(node);
}

static const struct tl_secrets *secrets_of(const void *owner)
{
    return &((const struct tl_node *)owner)->stream->graph.plan->secrets;
}

static void launch(struct tl_node *node)
{
    static const struct tl_process_hooks hooks = {on_message, tl_node_log_line, tl_node_log_packet, on_process_exit,
                                                  secrets_of};
    if (node->launches++)
        tl_node_log(node, TL_INFO, "restarting%s", node->wants_restart ? ", as asked" : "");
    if (node->state == TL_STOPPED)
        tl_wiring_drop_queues(node);
    tl_replicas_revive(node);
    if (node->wants_restart) {
        node->state = node->state == TL_FAILED ? TL_FAILED : TL_PENDING;
        node->backoff_ns = 0;
        node->crashes = 0;
        node->awaited_until_ns = node->runtime->now_ns + node->spec->setup_timeout_ns;
    }
    node->wants_restart = node->has_finished = node->has_followed = node->is_done = false;
    node->kill_ns = 0;
    node->launched_ns = tl_now_ns();
    node->calls_at_launch = tl_load(&node->page->process_calls, relaxed);
    tl_history_resume(node->runtime);
    json_object_clear(node->remarks);
    json_object_clear(node->imported);

    struct tl_error err;
    node->process =
        tl_process_start(node->runtime, json_object_get(node->spec->json, node->replicas ? "dispatcher" : "command"),
                         node->stream->graph.launch, &hooks, node, &err);
    if (!node->process) {
        fail(node, err.message, NULL);
        return;
    }
    node->process->control.messages_sent = &node->page->messages_sent;
    tl_wiring_announce(node);
    if (node->replicas)
        tl_replicas_reconcile(node);
    tl_node_send_order(node, "wired");
}

void tl_node_end(struct tl_node *node, enum tl_told how)
{
    how = node->is_started ? how : TL_TOLD_TO_STOP;
    if (how == TL_TOLD_TO_STOP || node->is_leaving)
        tl_close(&node->debugger_fd);
    if (!node->process || node->told >= how)
        return;
    node->told = how;
    tl_runtime_mark_dirty(node->runtime);
    // Draining at the natural end of a stream takes as long as it takes.
    if (how == TL_TOLD_TO_STOP)
        set_deadline(node, node->is_set_up ? node->spec->grace_ns : TIME_TO_END_SETUP_NS);
    bool is_leaving = (node->dispatcher ? node->dispatcher : node)->is_leaving;
    int64_t kill_ns = is_leaving ? node->stream->leaving_since_ns + node->spec->grace_ns : node->kill_ns;
    tl_node_send(node,
                 json_pack("{sssI}", "op", how == TL_TOLD_TO_STOP ? "stop" : "drain", "kill_ns",
                           (json_int_t)(node->kill_ns ? TL_MIN(kill_ns, node->kill_ns) : kill_ns)),
                 NULL, 0);
}

static void start(struct tl_node *node)
{
    if (node->failed_ns)
        tl_node_log(node, TL_INFO, "running, %.1f s after it failed", (double)(tl_now_ns() - node->failed_ns) / 1e9);
    node->failed_ns = 0;
    node->state = TL_RUNNING;
    node->is_started = true;
    node->started_ns = node->runtime->now_ns;
    tl_node_send(node, json_pack("{sssI}", "op", "go", "began_ns", (json_int_t)node->stream->began_ns), NULL, 0);
    tl_runtime_mark_dirty(node->runtime);
}

// The node does not announce its calls, so one with a time-out is looked at once in each.
static void enforce_timeout(struct tl_node *node)
{
    int64_t began = tl_load(&node->page->call_started_ns, relaxed), timeout_ns = node->spec->timeout_ns;
    bool is_in_call = began > 0 && began <= node->runtime->now_ns;
    if (!tl_runtime_is_due(node->runtime,
                           (is_in_call ? TL_MAX(began, node->resumed_ns) : node->runtime->now_ns) + timeout_ns))
        return;
    struct tl_error reason;
    tl_fail(&reason, "a call of `process` took longer than its timeout_s, %g s", (double)timeout_ns / 1e9);
    fail(node, reason.message, NULL);
    tl_process_kill(node->process);
}

static void interrupt_if_stuck(struct tl_node *node)
{
    struct tl_runtime *runtime = node->runtime;
    if (!tl_runtime_is_due(runtime, node->kill_ns - INTERRUPT_LEAD_NS))
        return;
    bool is_in_start = tl_load(&node->page->is_in_start, relaxed);
    int64_t began = is_in_start ? node->started_ns : tl_load(&node->page->call_started_ns, relaxed);
    if (began <= 0 || runtime->now_ns < TL_MIN(began + INTERRUPT_AFTER_NS, node->kill_ns - LAST_INTERRUPT_LEAD_NS)) {
        tl_runtime_is_due(runtime, runtime->now_ns + INTERRUPT_POLL_NS);
        return;
    }
    tl_node_log(node, TL_WARN, "interrupting `%s`, which has run for %.1f s and holds up the stop",
                is_in_start ? "start" : "process", (double)(runtime->now_ns - began) / 1e9);
    node->was_interrupted = true;
    tl_node_end(node, TL_TOLD_TO_STOP);
    tgkill(node->process->pid, node->process->pid, TL_INTERRUPT_SIGNAL);
}

static void enforce_deadline(struct tl_node *node)
{
    if (!node->kill_ns || !tl_runtime_is_due(node->runtime, node->kill_ns))
        return;
    if (!node->is_done && node->is_set_up) {
        node->was_cut_short = true;
        tl_node_log(node, TL_WARN, "killed, as it did not end in time");
    }
    finish(node);
    node->kill_ns = 0;
    tl_process_kill(node->process);
}

static void reconcile_process(struct tl_node *node)
{
    if (node->wants_restart)
        tl_node_end(node, TL_TOLD_TO_STOP);
    if (node->have_ports_changed)
        tl_wiring_announce_ports(node);
    bool may_start = node->stream->is_gate_open && !(node->spec->plays_file && node->stream->holds_players);
    if (node->is_set_up && !node->is_started && !node->is_done && !node->told && may_start && !node->is_leaving)
        start(node);
    if (node->spec->timeout_ns && !node->replicas && node->is_started && !node->is_done && !node->breakpoint)
        enforce_timeout(node);
    if (node->kill_ns && node->told && node->is_started && !node->is_done && !node->was_interrupted)
        interrupt_if_stuck(node);
    enforce_deadline(node);
}

void tl_node_reconcile(struct tl_node *node)
{
    if (node->process) {
        reconcile_process(node);
    } else if (node->is_leaving) {
        if (node->state == TL_PENDING)
            tl_runtime_mark_dirty(node->runtime);
        node->state = node->state == TL_FAILED ? TL_FAILED : TL_STOPPED;
    } else if (node->wants_restart || !node->launches ||
               (node->state == TL_FAILED && tl_runtime_is_due(node->runtime, node->restart_ns))) {
        if (tl_runtime_may_launch(node->runtime))
            launch(node);
    }
    if (node->replicas)
        tl_replicas_reconcile(node);
}
