// What is wrong with a node itself: it fails, raises, logs errors, is paused, or does not come back from a hook.
#include <stdio.h>

#include "client/diagnose/diagnosis.h"
#include "shm/capture.h"
#include "wire/bag.h"

#define STUCK_NS (2 * TL_SECOND)
#define STUCK_TIMES_USUAL 10
#define RECENT_NS (60 * TL_SECOND)
#define RAISES_LATELY_NS (30 * TL_SECOND)
// How long a model may take to load, or over its first call, while it shows signs of life.
#define LOADING_NS (120 * TL_SECOND)
#define FIRST_CALL_NS (60 * TL_SECOND)
#define WORKING_CORES 0.03
#define LOG_SECONDS 10
#define FAILED_CALLS_FETCHED 8
// How long an advised `--since` stays long enough.
#define SPARE_MINUTES 10

static json_t *add_fault(struct tl_diagnosis *diag, struct tl_diag_node *node, const char *code)
{
    node->has_fault = true;
    return tl_finding_add(diag, node, TL_SEVERITY_ERROR, code);
}

// A process logs each traceback once, and may outlive the load whose log has it. So the advice reaches `back_ns` into
// earlier loads, or with 0 reads the latest.
static void advise_traceback(json_t *finding, const struct tl_diag_node *node, int64_t back_ns)
{
    char since[24];
    snprintf(since, sizeof since, "%jdm", (intmax_t)(back_ns / (60 * TL_SECOND) + 1 + SPARE_MINUTES));
    tl_advise(finding, "%s has the details",
              TL_FINDING_STEP(node->diag, finding, "logs", {"stream", node->stream}, {"processor", node->name},
                              {"level", "warn"}, {back_ns ? "since" : NULL, since}));
    if (tl_json_get_bool(node->vitals, "has_failed_call"))
        tl_advise(finding, ". %s saves the call as a test",
                  TL_FINDING_STEP(node->diag, finding, "repro", {"stream", node->stream}, {"node", node->name},
                                  {"out", "tests/test_failure.py"}));
}

static void explain_failed_bag(struct tl_diagnosis *diag, json_t *finding, const struct tl_diag_node *node)
{
    json_auto_t *about = NULL;
    TL_AUTO_BUFFER struct tl_buffer bytes = {0}, keys = {0};
    struct tl_error ignored;
    if (!finding || !tl_json_get_bool(node->vitals, "has_failed_call") ||
        diag->failed_calls_fetched++ >= FAILED_CALLS_FETCHED ||
        tl_call_ask_for_bytes(node->diag->call,
                              json_pack("{ssssss}", "op", "failed_call", "stream", node->stream, "node", node->name),
                              &about, &bytes, &ignored) < 0)
        return;
    const unsigned char *at = (const unsigned char *)tl_buffer_text(&bytes);
    struct tl_captured_bag last = {0};
    struct tl_bag bag = {0};
    for (struct tl_cursor cursor = {at, at + bytes.size}; tl_capture_next(&cursor, &last, &bag);)
        continue;
    json_auto_t *map = bag.size ? tl_bag_to_json(&bag) : NULL;
    const char *key = NULL, *input = json_string_value(json_array_get(tl_at(about, "inputs"), last.input));
    json_t *value = NULL;
    json_object_foreach(map, key, value)
        tl_buffer_printf(&keys, "%s%s", keys.size ? ", " : "", key);
    if (map && input)
        tl_explain(finding, "\nThe call had read a bag on %s, with %s%s", input, keys.size ? "the keys " : "no keys",
                   tl_buffer_text(&keys));
}

// It may be Running at both snapshots. It has recovered once it has clearly outlived its last run.
static bool keeps_failing(const struct tl_diag_node *node)
{
    bool is_on_trial = tl_int_at(node->vitals, "running_ns") / 2 < tl_int_at(node->vitals, "last_run_ns") + TL_SECOND;
    bool hangs_again = tl_int_at(node->vitals, "crashes") && !tl_json_get_bool(node->vitals, "has_ended_a_call") &&
                       tl_int_at(node->snapshots.now, "components/metrics/current_call_ns") > TL_SECOND / 2;
    return hangs_again || tl_growth(node->snapshots, "vitals/failures") ||
           (tl_int_at(node->vitals, "crashes") > 1 && is_on_trial);
}

static void check_failures(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    const char *reason = tl_text_at(node->vitals, "last_failure");
    int64_t failures = tl_int_at(node->vitals, "failures"), running_ns = tl_int_at(node->vitals, "running_ns");
    json_t *finding = NULL;
    if (tl_diag_node_is(node, "Error") || (!tl_diag_node_is(node, "Stopped") && keeps_failing(node))) {
        finding = add_fault(diag, node, "node_failed");
        if (failures > 1)
            tl_explain(finding, "it keeps failing, %jd times so far: %s", (intmax_t)failures, reason);
        else
            tl_explain(finding, "it failed: %s", reason);
        tl_advise(finding, "Fix that; it is started again by itself. ");
    } else if (failures && running_ns && running_ns < RECENT_NS) {
        finding = tl_finding_add(diag, node, TL_SEVERITY_INFO, "node_restarted");
        tl_explain(finding, "it has run for %s since it failed: %s", tl_duration_text(running_ns).text, reason);
    }
    // One that keeps failing logs its reason again at each start.
    advise_traceback(finding, node, node->has_fault ? 0 : running_ns);
}

static void check_suspension(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (!tl_json_get_bool(node->vitals, "suspended"))
        return;
    intmax_t pid = tl_int_at(node->vitals, "pid");
    json_t *finding = add_fault(diag, node, "node_suspended");
    tl_explain(finding, "its process, %jd, was suspended by a signal such as SIGSTOP", pid);
    tl_advise(finding, "`kill -CONT %jd` lets it go on", pid);
}

static void check_breakpoint(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    const char *place = tl_text_at(node->snapshots.now, "components/breakpoint");
    if (!*place)
        return;
    json_t *finding = add_fault(diag, node, "node_paused");
    tl_explain(finding, "it is paused at a breakpoint, %s", place);
    tl_advise(finding, "%s opens its prompt. To run on, take the `breakpoint()` out",
              TL_FINDING_STEP(diag, finding, "debug", {"stream", node->stream}, {"node", node->name}));
}

static void check_exceptions(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    const json_t *metrics = tl_at(node->snapshots.now, "components/metrics");
    intmax_t errors = tl_int_at(metrics, "process_errors"), calls = tl_int_at(metrics, "process_calls");
    intmax_t new_errors = tl_growth(node->snapshots, "components/metrics/process_errors");
    intmax_t new_calls = tl_growth(node->snapshots, "components/metrics/process_calls");
    if (!errors)
        return;
    // A node that is seldom called, or raises only now and then, may not have while this watched.
    int64_t since_ns = tl_int_at(node->vitals, "since_error_ns");
    bool goes_on = new_errors || errors >= calls || (errors > 1 && since_ns < RAISES_LATELY_NS);
    json_t *finding =
        goes_on ? add_fault(diag, node, "node_raising") : tl_finding_add(diag, node, TL_SEVERITY_INFO, "node_raised");
    if (new_errors)
        tl_explain(finding, "%jd of %jd calls raised while watching", new_errors, TL_MAX(new_calls, new_errors));
    else
        tl_explain(finding, "%jd of its %jd calls raised, the last %s ago", errors, TL_MAX(calls, errors),
                   tl_duration_text(since_ns).text);
    tl_explain(finding, ": %s", tl_text_at(node->snapshots.now, "components/last_exception"));
    if (*tl_text_at(node->vitals, "exception_place"))
        tl_explain(finding, "\nAt %s", tl_text_at(node->vitals, "exception_place"));
    explain_failed_bag(diag, finding, node);
    int64_t running_ns = tl_int_at(node->vitals, "running_ns");
    advise_traceback(finding, node, since_ns <= running_ns ? running_ns : 0);
}

void tl_check_health(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    check_failures(diag, node);
    if (!node->has_fault)
        check_suspension(diag, node);
    if (!node->has_fault)
        check_breakpoint(diag, node);
    if (!node->has_fault)
        check_exceptions(diag, node);
}

// A node that catches its own failure counts no exception, but as a rule it says so.
void tl_check_logs(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    struct tl_stretch errors = tl_trend_last(&node->trend, TL_LOGGED_ERRORS, LOG_SECONDS);
    struct tl_stretch warnings = tl_trend_last(&node->trend, TL_LOGGED_WARNINGS, 3);
    double work = node->inbound ? 0 : tl_trend_last(&node->trend, TL_CALLS, 3).sum;
    TL_EACH_INBOUND(link, node)
        work = TL_MAX(work, tl_trend_last(&link->trend, TL_RECEIVED, 3).sum);
    bool logs_errors = errors.active >= TL_MAX(TL_MIN(errors.seconds, 3), 2) &&
                       tl_trend_last(&node->trend, TL_LOGGED_ERRORS, 4).active;
    bool warns = warnings.active >= 2 && work > 0 && 2 * warnings.sum >= work;
    if (node->has_fault || !tl_diag_node_is(node, "Running") || (!logs_errors && !warns) ||
        tl_trend_last(&node->trend, TL_ERRORS, LOG_SECONDS).active)
        return;
    const struct tl_diag_node *cause = tl_diag_upstream_fault(diag, node);
    json_t *finding = cause ? tl_finding_add(diag, node, TL_SEVERITY_INFO, "logs_errors")
                            : tl_finding_add_cause(diag, node, "logs_errors");
    if (logs_errors)
        tl_explain(finding, "it keeps logging errors, %.0f in the last %d s", errors.sum, errors.seconds);
    else
        tl_explain(finding, "it logs a warning for most of its %s, %.0f a second", node->inbound ? "bags" : "calls",
                   warnings.mean);
    if (cause)
        tl_advise(finding, "See to %s/%s first. ", cause->stream, cause->name);
    tl_refer_to_log(finding, node);
}

static int check_setup(struct tl_diagnosis *diag, struct tl_diag_node *node, struct tl_error *err)
{
    int64_t setup_ns = tl_int_at(node->vitals, "setup_ns");
    bool is_late = setup_ns > tl_int_at(node->vitals, "setup_timeout_ns");
    bool is_stuck =
        is_late && (setup_ns > LOADING_NS || (node->load.cores < WORKING_CORES && !tl_is_importing(diag, node)));
    node->has_fault = true;
    json_t *finding =
        is_stuck ? add_fault(diag, node, "node_stuck") : tl_finding_add(diag, node, TL_SEVERITY_INFO, "node_starting");
    tl_explain(finding, "it has been importing or in `setup` for %s", tl_duration_text(setup_ns).text);
    tl_advise(finding, "If it is loading something large, wait%s; else give what it waits for a time limit. ",
              is_late && tl_json_get_bool(node->vitals, "python") ? ", and give the node a `setup_timeout_s`" : "");
    tl_refer_to_log(finding, node);
    return is_stuck ? tl_explain_stack(diag, node, finding, err) : 0;
}

static bool has_bags_waiting(const struct tl_diag_node *node)
{
    TL_EACH_INBOUND(link, node)
        if (tl_int_at(link->snapshots.before, "metrics/queued") && tl_int_at(link->snapshots.now, "metrics/queued"))
            return true;
    return false;
}

static bool is_stuck_in_start(const struct tl_diag_node *node)
{
    const json_t *now = node->snapshots.now;
    bool is_due =
        tl_is_at(now, "execution", "continuous") || (tl_is_at(now, "execution", "reactive") && has_bags_waiting(node));
    return is_due && tl_int_at(node->vitals, "start_ns") > STUCK_NS && !tl_diag_node_held_by(node);
}

static void check_calls(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    const json_t *metrics = tl_at(node->snapshots.now, "components/metrics");
    if (!tl_is_at(node->snapshots.now, "execution", "reactive") || !has_bags_waiting(node) ||
        tl_int_at(node->vitals, "running_ns") < STUCK_NS || tl_int_at(node->vitals, "start_ns") ||
        tl_int_at(metrics, "process_calls") || tl_int_at(metrics, "current_call_ns"))
        return;
    TL_EACH_INBOUND(link, node)
        if (tl_int_at(link->snapshots.now, "metrics/received"))
            return; // by a thread of its own
    node->has_fault = true;
    json_t *finding = tl_finding_add(diag, node, TL_SEVERITY_WARN, "input_unread");
    tl_explain(finding, "it has never read a bag, as it has no `process` to call");
    tl_advise(finding, "Give its class a `process(self, ctx)`, spelt just so");
}

// A model compiles, or copies itself to a GPU, in its first call. That takes CPU, where a hang takes none.
static bool is_warming_up(const struct tl_diag_node *node, int64_t call_ns)
{
    bool is_first =
        !tl_int_at(node->vitals, "usual_call_ns") || (node->inbound && !node->inbound->next_inbound &&
                                                      tl_int_at(node->inbound->snapshots.now, "metrics/received") == 1);
    return is_first && node->load.cores >= WORKING_CORES && call_ns < FIRST_CALL_NS;
}

static void report_first_call(struct tl_diagnosis *diag, struct tl_diag_node *node, int64_t call_ns)
{
    node->has_fault = true;
    json_t *finding = tl_finding_add(diag, node, TL_SEVERITY_INFO, "node_starting");
    tl_explain(finding, "it has been in its first call of `process` for %s", tl_duration_text(call_ns).text);
    tl_advise(finding,
              "If that warms a model up, do it in `setup`, which sources wait for. Else look again in a minute");
}

static int report_call(struct tl_diagnosis *diag, struct tl_diag_node *node, int64_t call_ns, struct tl_error *err)
{
    if (is_warming_up(node, call_ns)) {
        report_first_call(diag, node, call_ns);
        return 0;
    }
    // A call that waits for a bag is only as stuck as what feeds it.
    const struct tl_diag_node *cause = has_bags_waiting(node) ? NULL : tl_diag_upstream_fault(diag, node);
    int64_t usual_ns = tl_int_at(node->vitals, "usual_call_ns");
    json_t *finding =
        cause ? tl_finding_add(diag, node, TL_SEVERITY_INFO, "node_stuck") : add_fault(diag, node, "node_stuck");
    tl_explain(finding, "it has been in one call of `process` for %s", tl_duration_text(call_ns).text);
    if (usual_ns)
        tl_explain(finding, "; a call usually takes %s", tl_duration_text(usual_ns).text);
    if (cause)
        tl_advise(finding, "It may only be waiting for a bag: see to %s/%s first. ", cause->stream, cause->name);
    tl_advise(finding, "%s frees it",
              TL_FINDING_STEP(diag, finding, "restart", {"stream", node->stream}, {"node", node->name}));
    if (tl_json_get_bool(node->vitals, "python"))
        tl_advise(finding, ". Give what it waits for a time limit, or the node a `timeout_s`");
    return tl_explain_stack(diag, node, finding, err);
}

int tl_check_progress(struct tl_diagnosis *diag, struct tl_diag_node *node, struct tl_error *err)
{
    int64_t call_ns = tl_int_at(node->snapshots.now, "components/metrics/current_call_ns");
    if (node->has_fault)
        return 0;
    if (tl_int_at(node->vitals, "setup_ns"))
        return check_setup(diag, node, err);
    if (call_ns > STUCK_NS && call_ns / STUCK_TIMES_USUAL > tl_int_at(node->vitals, "usual_call_ns"))
        return report_call(diag, node, call_ns, err);
    if (!is_stuck_in_start(node)) {
        check_calls(diag, node);
        return 0;
    }
    json_t *finding = add_fault(diag, node, "node_stuck");
    tl_explain(finding, "it has been in `start` for %s", tl_duration_text(tl_int_at(node->vitals, "start_ns")).text);
    tl_advise(finding, "`process` is not called until `start` returns: move the long work to a thread");
    return tl_explain_stack(diag, node, finding, err);
}
