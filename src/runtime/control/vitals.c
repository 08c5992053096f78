#include "runtime/control/vitals.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "runtime/control/report.h"
#include "runtime/remote/bridge.h"
#include "wire/json.h"

#define BAGS_FOR_RHYTHM 256
#define MAX_TRACEBACKS 32 // as many kinds as a node knows the repeats of

static bool starts_with(const struct tl_log_record *record, const char *words)
{
    return record->message_size >= strlen(words) && memcmp(record->message, words, strlen(words)) == 0;
}

static const char *remark_of(const struct tl_log_record *record)
{
    if (record->from_python || record->channel)
        return record->level >= TL_WARN ? "warning" : NULL;
    if (tl_json_get_bool(record->attrs, "software_encoder"))
        return "software_encoder";
    if (starts_with(record, "no display "))
        return "no_display";
    if (starts_with(record, "recording "))
        return "recording";
    if (starts_with(record, "a write to "))
        return "refusal";
    return record->level >= TL_WARN ? "warning" : NULL;
}

static void keep_traceback(struct tl_node *node, const struct tl_log_record *record)
{
    json_auto_t *text = tl_json_text_n(record->message, record->message_size);
    node->tracebacks = node->tracebacks ? node->tracebacks : json_object();
    json_object_del(node->tracebacks, json_string_value(text));
    json_object_set_new(node->tracebacks, json_string_value(text), json_null());
    if (json_object_size(node->tracebacks) > MAX_TRACEBACKS)
        json_object_del(node->tracebacks, json_object_iter_key(json_object_iter(node->tracebacks)));
}

void tl_vitals_on_record(struct tl_node *node, const struct tl_log_record *record)
{
    const char *remark = remark_of(record), *heading = "\nTraceback (most recent call last)";
    // An error that repeats is logged whole only once, which may be hours ago.
    if (record->level == TL_ERROR && memmem(record->message, record->message_size, heading, strlen(heading)))
        keep_traceback(node->dispatcher ? node->dispatcher : node, record);
    if (!remark)
        return;
    node->logged_warnings += record->level == TL_WARN;
    node->logged_errors += record->level == TL_ERROR;
    node->remarks = node->remarks ? node->remarks : json_object();
    json_object_set_new(node->remarks, remark, tl_json_text_n(record->message, record->message_size));
}

static json_t *report_remarks(const struct tl_node *node)
{
    json_t *shown = json_object(), *text = NULL;
    const char *key = NULL;
    json_object_foreach(node->remarks, key, text)
        json_object_set_new(shown, key, tl_stream_show(node->stream, json_string_value(text)));
    return shown;
}

static bool is_suspended(const struct tl_node *node)
{
    siginfo_t info = {0};
    return node->process && waitid(P_PID, (id_t)node->process->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid;
}

// The times are the node's to scribble on.
static int64_t written_ns(const struct tl_ring *ring, uint64_t sequence, int64_t now_ns)
{
    int64_t time_ns = tl_load(&tl_ring_entry(ring, sequence)->written_ns, relaxed);
    return TL_MIN(TL_MAX(time_ns, 0), now_ns);
}

static json_t *report_rhythm(const struct tl_graph_output *output, int64_t now_ns)
{
    const struct tl_ring *ring = &output->ring;
    uint64_t head = tl_ring_head(ring), bags = TL_MIN(head - output->head_at_load, BAGS_FOR_RHYTHM);
    if (!bags)
        return json_object();
    int64_t last_ns = written_ns(ring, head - 1, now_ns), longest_ns = 0;
    for (uint64_t at = head - bags + 1; at != head; at++) {
        int64_t gap_ns = written_ns(ring, at, now_ns) - written_ns(ring, at - 1, now_ns);
        longest_ns = TL_MAX(longest_ns, gap_ns);
    }
    return json_pack("{sIsIsIsI}", "bags", (json_int_t)bags, "span_ns",
                     (json_int_t)(last_ns - written_ns(ring, head - bags, now_ns)), "longest_gap_ns",
                     (json_int_t)longest_ns, "quiet_ns", (json_int_t)(now_ns - last_ns));
}

static int64_t trouble_of(const struct tl_node *node)
{
    int64_t began_ns = tl_load(&node->page->call_started_ns, relaxed);
    if (node->breakpoint || is_suspended(node) || node->state == TL_FAILED || node->state == TL_PENDING)
        return INT64_MAX - (node->state == TL_PENDING);
    return began_ns > 0 ? TL_MAX(tl_now_ns() - began_ns, 0) : 0;
}

const struct tl_node *tl_vitals_worst(const struct tl_node *node)
{
    const struct tl_node *worst = node->replicas && node->is_started && !is_suspended(node) ? node->replicas : node;
    for (const struct tl_node *other = worst->next_replica; other; other = other->next_replica)
        worst = trouble_of(other) > trouble_of(worst) ? other : worst;
    return worst;
}

// The newest of those that are most like `exception`. A repeat has the place and the type of the one that was logged,
// but perhaps other words.
static json_t *report_traceback(const struct tl_node *node, const char *exception, const char *place)
{
    char frame[sizeof node->page->exception_place + 32] = "";
    const char *colon = strrchr(place, ':'), *best = NULL, *text = NULL;
    if (colon)
        snprintf(frame, sizeof frame, "%.*s\", line %ld,", (int)(colon - place), place, strtol(colon + 1, NULL, 10));
    int best_likeness = 0;
    json_t *unused = NULL;
    json_object_foreach(node->tracebacks, text, unused) {
        int likeness = 2 * (colon && strstr(text, frame)) + (strncmp(text, exception, strcspn(exception, ":")) == 0) +
                       (strncmp(text, exception, strlen(exception)) == 0);
        best = likeness >= best_likeness ? text : best;
        best_likeness = TL_MAX(best_likeness, likeness);
    }
    return best ? tl_stream_show(node->stream, best) : NULL;
}

// Of its own process and its replicas' together.
static json_t *report_failures(const struct tl_node *node, int64_t now_ns)
{
    const struct tl_node *latest = node;
    uint64_t failures = node->failures;
    int64_t error_ns = 0;
    char place[sizeof node->page->exception_place + 1] = {0}, exception[sizeof node->page->last_exception + 1] = {0};
    bool has_failed_call = node->failed_call;
    TL_EACH_WORKER(worker, node) {
        failures += worker == node ? 0 : worker->failures;
        latest = worker->failures && (!latest->failures || worker->restart_ns > latest->restart_ns) ? worker : latest;
        has_failed_call |= tl_load(&worker->page->failed_calls, relaxed);
        int64_t own_ns = tl_load(&worker->page->last_error_ns, relaxed);
        if (own_ns >= error_ns) {
            memcpy(place, worker->page->exception_place, sizeof place - 1);
            memcpy(exception, worker->page->last_exception, sizeof exception - 1);
        }
        error_ns = TL_MAX(error_ns, own_ns);
    }
    return json_pack(
        "{sosbsIsIsIsIsIso*so*}", "exception_place", tl_stream_show(node->stream, place), "has_failed_call",
        has_failed_call, "since_error_ns", (json_int_t)(error_ns ? now_ns - error_ns : 0), "running_ns",
        (json_int_t)(latest->is_started ? now_ns - latest->started_ns : 0), "failures", (json_int_t)failures, "crashes",
        (json_int_t)latest->crashes, "last_run_ns", (json_int_t)latest->last_run_ns, "last_failure",
        latest->error_reason ? tl_stream_show(node->stream, latest->error_reason) : NULL, "traceback",
        report_traceback(node, exception, place));
}

static json_t *report_vitals(const struct tl_node *node, int64_t now_ns)
{
    json_t *outputs = json_object();
    for (size_t i = 0; i < node->output_count; i++)
        json_object_set_new(outputs, node->spec->outputs.items[i].name, report_rhythm(&node->outputs[i], now_ns));
    const struct tl_node *worst = tl_vitals_worst(node);
    bool is_in_setup = worst->process && !worst->is_set_up;
    bool is_in_start = worst->is_started && tl_load(&worst->page->is_in_start, relaxed);
    json_t *vitals = json_pack("{sbsbsbsisb sIsIsIsIsI soso}", "python", node->spec->is_python, "unpaced",
                               tl_json_get_bool(node->spec->json, "unpaced"), "suspended", is_suspended(worst), "pid",
                               worst->process ? worst->process->pid : 0, "fed_by_programs", node->is_fed_by_programs,
                               "setup_timeout_ns", (json_int_t)node->spec->setup_timeout_ns, "setup_ns",
                               (json_int_t)(is_in_setup ? now_ns - worst->launched_ns : 0), "start_ns",
                               (json_int_t)(is_in_start ? now_ns - worst->started_ns : 0), "interval_ns",
                               (json_int_t)tl_json_get_int(node->spec->json, "interval_ns", 0), "usual_call_ns",
                               (json_int_t)tl_histogram_read_latest(&worst->page->process_time).p50, "outputs", outputs,
                               "remarks", report_remarks(worst));
    int64_t resumed_ns = node->started_ns;
    bool has_ended_a_call = false;
    TL_EACH_WORKER(worker, node) {
        resumed_ns = TL_MAX(resumed_ns, worker->resumed_ns);
        has_ended_a_call |= tl_load(&worker->page->process_calls, relaxed) != worker->calls_at_launch;
    }
    json_object_update_new(vitals, json_pack("{sIsb}", "undisturbed_ns",
                                             (json_int_t)(node->is_started ? now_ns - resumed_ns : 0),
                                             "has_ended_a_call", has_ended_a_call));
    json_object_update_new(vitals, report_failures(node, now_ns));
    return vitals;
}

json_t *tl_vitals_report(const struct tl_runtime *runtime)
{
    json_auto_t *list = tl_report_streams(runtime);
    json_t *rows = json_object_get(list, "streams");
    size_t index = 0;
    TL_EACH(stream, runtime->streams) {
        json_t *graph = tl_report_graph(stream), *nodes = json_object_get(graph, "nodes");
        for (size_t i = 0; stream->graph.nodes && i < stream->graph.plan->node_count; i++)
            json_object_set_new(json_array_get(nodes, i), "vitals", report_vitals(stream->graph.nodes[i], tl_now_ns()));
        if (json_object_update_new(json_array_get(rows, index++), graph) < 0)
            return NULL;
    }
    return json_pack("{sIsOso}", "now_ns", (json_int_t)tl_now_ns(), "streams", rows, "network",
                     tl_bridge_process_report(runtime->bridge));
}

static int send_descriptor(int socket, int fd)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0}, byte = 0;
    struct msghdr packet = {.msg_iov = &(struct iovec){&byte, 1},
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int tl_vitals_ask_for_stack(const struct tl_node *node, struct tl_error *err)
{
    int ends[2];
    if (!node->process || !node->spec->is_python)
        return tl_fail(err, "%s has no Python process", node->spec->name);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return tl_fail_errno(err, "cannot make a pipe for the stack of %s", node->spec->name);
    TL_AUTO_CLOSE int ours = ends[0];
    TL_AUTO_CLOSE int theirs = ends[1];
    const struct tl_process_pipe *log = &node->process->pipes[TL_LENGTH(node->process->pipes) - 1];
    if (send_descriptor(log->fd, theirs) < 0)
        return tl_fail_errno(err, "cannot ask %s for its stack", node->spec->name);
    return tl_take_fd(&ours);
}
