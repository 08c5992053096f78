// `diagnose` takes two snapshots of the whole machine, a second apart, and joins them into one graph (diagnosis.c). It
// adds three kinds of evidence: the history (trends.c), what the kernel says of the processes (processes.c), and
// samples of what the outputs sent (samples.c). Each other file is a group of checks over all that, which add findings
// (findings.c). diagnose.c runs them in order.
#pragma once

#include <string.h>

#include "base/error_code.h"
#include "base/util.h"
#include "client/diagnose/processes.h"
#include "client/diagnose/samples.h"
#include "client/diagnose/trends.h"

enum tl_severity {
    TL_SEVERITY_ERROR,
    TL_SEVERITY_WARN,
    TL_SEVERITY_INFO,
};

// A stream, node or link as each snapshot saw it. One that is new has the second in both.
struct tl_snapshots {
    const json_t *before, *now;
};

struct tl_diag_node {
    const struct tl_diagnosis *diag;
    const char *stream, *name;
    struct tl_snapshots snapshots;
    const json_t *vitals;
    struct tl_diag_link *inbound, *outbound;
    struct tl_trend trend; // since its process started, or left a breakpoint
    struct tl_workload load;

    size_t depth;   // how many nodes its bags may have come through; the same all round a cycle
    bool matters;   // to the stream that was asked about
    bool has_fault; // it has a finding that explains its own drops and silence, and its readers' lack of input
    bool awaits;    // another stream or node, which explains its silence and lack of input but no drops
    bool is_slow;   // it has been named as a slow reader
    bool is_hog;    // it has been named for taking the CPU

    uint64_t visit;
    struct tl_diag_node *next; // in a walk
};

struct tl_diag_link {
    struct tl_snapshots snapshots;
    struct tl_diag_node *source; // NULL while it is not on this machine
    struct tl_diag_node *target;
    struct tl_trend trend;           // for as long as its target's
    const struct tl_content *sample; // of its source output; never NULL
    struct tl_diag_link *next_inbound, *next_outbound;
};

struct tl_diagnosis {
    const struct tl_call *call;
    const char *stream; // NULL for all
    json_t *before, *now;
    json_t *index; // from "stream/node" to its place among the nodes
    struct tl_diag_node *nodes;
    struct tl_diag_link *links;
    size_t node_count, link_count;
    struct tl_history_copy history;
    int64_t since_ns; // from when that is
    struct tl_census censuses[2];
    struct tl_busiest busiest;
    int failed_calls_fetched;
    struct tl_content_sampler sampler;
    size_t unsampled; // outputs that there was no time for
    double seconds;   // between the snapshots
    uint64_t visits;
    int64_t stacks_until_ns; // once the first has been asked for
    json_t *findings;
    bool is_out_of_memory;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare
#define TL_EACH_NODE(node, diag)                                                                                       \
    for (struct tl_diag_node *node = (diag)->nodes; node < (diag)->nodes + (diag)->node_count; node++)
#define TL_EACH_INBOUND(link, node)                                                                                    \
    for (const struct tl_diag_link *link = (node)->inbound; link; link = link->next_inbound)
#define TL_EACH_OUTBOUND(link, node)                                                                                   \
    for (const struct tl_diag_link *link = (node)->outbound; link; link = link->next_outbound)
// NOLINTEND(bugprone-macro-parentheses)

// diagnosis.c

// Makes the graph afresh from `before` and `now`.
int tl_diag_join(struct tl_diagnosis *diag, struct tl_error *err);
// Gives each node and link its trend, load and sample.
void tl_diag_add_evidence(struct tl_diagnosis *diag);
void tl_diag_close(struct tl_diagnosis *diag);

// The first node upstream of `node` that passes `test`, or NULL. In a cycle, the nodes count in the order added.
const struct tl_diag_node *tl_diag_upstream(struct tl_diagnosis *diag, struct tl_diag_node *node,
                                            bool (*test)(const struct tl_diag_node *node));
// A node upstream that has a fault or awaits, which would explain why this one gets nothing; or NULL.
const struct tl_diag_node *tl_diag_upstream_fault(struct tl_diagnosis *diag, struct tl_diag_node *node);

// Whether `test` holds of a link into `node`, or of one further upstream.
bool tl_diag_any_link_upstream(struct tl_diagnosis *diag, struct tl_diag_node *node,
                               bool (*test)(const struct tl_diag_link *link));

// A `lossless` link whose writer has had to wait all the while.
bool tl_diag_link_is_backed_up(const struct tl_diag_link *link);
// Such a link out of `node`, or NULL.
const struct tl_diag_link *tl_diag_node_held_by(const struct tl_diag_node *node);

// What lies at `keys`, such as "metrics/sent": NULL, 0 or "" when there is nothing.
const json_t *tl_at(const json_t *value, const char *keys);
int64_t tl_int_at(const json_t *value, const char *keys);
const char *tl_text_at(const json_t *value, const char *keys);
// By how much a counter grew between the snapshots.
int64_t tl_growth(struct tl_snapshots snapshots, const char *keys);
// The item of `list` that has `text` under `key`, or NULL.
const json_t *tl_item_with(const json_t *list, const char *key, const char *text);

static inline bool tl_is_at(const json_t *value, const char *keys, const char *text)
{
    return strcmp(tl_text_at(value, keys), text) == 0;
}

static inline bool tl_diag_node_is(const struct tl_diag_node *node, const char *state)
{
    return tl_is_at(node->snapshots.now, "components/state", state);
}

static inline bool tl_diag_link_is(const struct tl_diag_link *link, const char *profile)
{
    return tl_is_at(link->snapshots.now, "delivery_profile", profile);
}

static inline bool tl_diag_node_is_built_in(const struct tl_diag_node *node)
{
    return strncmp(tl_text_at(node->snapshots.now, "type"), "tatolab.", strlen("tatolab.")) == 0;
}

// For what is to be done once for each output. Its source is on this machine.
bool tl_diag_link_is_first_on_output(const struct tl_diag_link *link);

// Of its own process and then of each replica's: 0 for none, and -1 past the last.
pid_t tl_diag_node_pid(const struct tl_diag_node *node, size_t index);

// Whether a word of `words`, which spaces part, is in `text`.
bool tl_mentions(const char *text, const char *words);

// `<stream>/<node>/<port>` of its source, which is on this machine.
struct tl_channel_text {
    char text[TL_ADDRESS_SIZE];
};
struct tl_channel_text tl_diag_link_channel(const struct tl_diag_link *link);

static inline enum tl_error_code tl_diag_link_awaiting_code(const struct tl_diag_link *link)
{
    return tl_error_code_named(tl_text_at(link->snapshots.now, "awaiting_remote_code"));
}

// Whether it comes from another machine.
static inline bool tl_diag_link_crosses_machines(const struct tl_diag_link *link)
{
    return tl_at(link->snapshots.now, "source/machine") != NULL;
}

// findings.c

// Adds a finding and returns it, for the next three. They accept the NULL that stands for out of memory.
json_t *tl_finding_add(struct tl_diagnosis *diag, const struct tl_diag_node *node, enum tl_severity severity,
                       const char *code);
json_t *tl_finding_add_to_stream(struct tl_diagnosis *diag, const char *stream, enum tl_severity severity,
                                 const char *code);
// A warning that also explains what goes wrong downstream.
json_t *tl_finding_add_cause(struct tl_diagnosis *diag, struct tl_diag_node *node, const char *code);
// These append to its message and its advice.
void tl_explain(json_t *finding, const char *format, ...) TL_PRINTF(2, 3);
void tl_advise(json_t *finding, const char *format, ...) TL_PRINTF(2, 3);
// For a `%s` in its advice, as TL_NEXT_STEP is. The step also joins its `steps`, so use one in a statement.
#define TL_FINDING_STEP(diag, finding, operation, ...)                                                                 \
    tl_finding_add_step(diag, finding, &(struct tl_next_step){operation, {__VA_ARGS__}}).text
struct tl_phrase tl_finding_add_step(const struct tl_diagnosis *diag, json_t *finding, const struct tl_next_step *step);
// Appends the node's latest warning, if it has logged one, and the advice to read its log.
void tl_refer_to_log(json_t *finding, const struct tl_diag_node *node);

// Appends the advice to look at its stream's history.
void tl_refer_to_history(json_t *finding, const struct tl_diag_node *node);

// The answer, first causes first. NULL when out of memory.
json_t *tl_findings_report(const struct tl_diagnosis *diag);

// As in `tl_duration_text(ns).text`: "3.2 ms", "14 s".
struct tl_duration_text {
    char text[24];
};
struct tl_duration_text tl_duration_text(int64_t ns);

// stack.c

// Appends a Python node's stack to the message. Returns 0 also when there is none to be had, or TL_CANCELLED.
int tl_explain_stack(struct tl_diagnosis *diag, const struct tl_diag_node *node, json_t *finding, struct tl_error *err);

// Whether a Python node's main thread is still running a module's own lines. False also when that is not known.
bool tl_is_importing(struct tl_diagnosis *diag, const struct tl_diag_node *node);

// The checks, in the order that they run: each may rely on `has_fault` from those before it.

void tl_check_streams(struct tl_diagnosis *diag);
void tl_check_network(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_health(struct tl_diagnosis *diag, struct tl_diag_node *node);
int tl_check_progress(struct tl_diagnosis *diag, struct tl_diag_node *node, struct tl_error *err);
void tl_check_source(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_wiring(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_relay(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_resources(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_pace(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_reader(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_media(struct tl_diagnosis *diag, struct tl_diag_node *node);
void tl_check_logs(struct tl_diagnosis *diag, struct tl_diag_node *node);

// sources.c

// Whether every output of it that is read has been quiet for unusually long.
bool tl_diag_node_is_silent(const struct tl_diag_node *node);
// For such a node, appends "has sent nothing…".
void tl_explain_silence(json_t *finding, const struct tl_diag_node *node);

// Appends the inputs that nothing is linked to, and the advice to link them. Returns whether it has any.
bool tl_explain_unlinked_inputs(json_t *finding, const struct tl_diag_node *node);

// resources.c

// For a node that does `share` of the work that it should. If waiting for a core explains that, this says so, names
// what takes the cores, and returns true.
bool tl_blame_the_cpu(struct tl_diagnosis *diag, struct tl_diag_node *node, double share);
