// One node of a loaded stream: its shared memory, and the process that it has now.
#pragma once

#include <tatolab/log.h>

#include "runtime/inspect/series.h"
#include "runtime/plan/plan.h"
#include "runtime/supervise/process.h"
#include "shm/link.h"
#include "shm/node_page.h"

// An output. Its ring outlives the node's processes, and a reload.
struct tl_graph_output {
    struct tl_graph_output *next; // among its node's side outputs
    struct tl_node *node;
    struct tl_ring ring;
    int fd;
    uint32_t holder;
    struct tl_graph_link *readers; // the links that are wired to it, from any stream
    size_t reader_count;
    uint64_t head_at_load;
    const char *imported_as; // its name, if it is in no plan: the bridge's for another machine, or a side output
};

enum tl_state {
    TL_PENDING,
    TL_RUNNING,
    TL_STOPPED,
    TL_FAILED
};

enum tl_told {
    TL_TOLD_NOTHING,
    TL_TOLD_TO_DRAIN,
    TL_TOLD_TO_STOP
};

// How far a process is with the change of config that is under way.
enum tl_config_state {
    TL_CONFIG_NOT_ASKED,
    TL_CONFIG_ASKED,
    TL_CONFIG_TAKEN,
    TL_CONFIG_UNCHANGED
};

struct tl_node {
    struct tl_runtime *runtime;
    struct tl_stream *stream;
    const struct tl_plan_node *spec;
    struct tl_node_page *page;
    int page_fd, wake_fd;
    uint32_t holder;
    struct tl_graph_output *outputs;
    size_t output_count;
    // Links and outputs that are in no plan: to and from replicas, and outside programs.
    struct tl_graph_link *side_links;
    struct tl_graph_output *side_outputs;
    struct tl_peer *peer; // of an outside program, which has no process here
    bool is_fed_by_programs;
    uint64_t dropped_from_programs; // by links that are gone
    uint64_t lost_with_links;       // what was queued on links that a reload removed

    // See replicas.h.
    struct tl_node *replicas;
    json_t *replicas_told;
    bool has_read_out; // its dispatcher has given out every bag
    // Of a replica.
    struct tl_node *dispatcher, *next_replica;
    size_t replica_number; // from 1
    struct tl_replica_link *replica_links;

    // See inspect/.
    struct tl_series series;
    uint64_t cpu_ns, cpu_wait_ns, logged_warnings, logged_errors;
    struct tl_failed_call *failed_call;
    uint32_t failed_calls_seen;

    enum tl_state state;
    char *error_reason; // of its last failure
    uint64_t launches, failures;
    uint64_t same_failures; // in a row
    int64_t backoff_ns;     // before the next restart
    int64_t restart_ns;
    int64_t failed_ns; // the first failure since it last ran, or 0
    uint64_t log_losses_seen;
    uint64_t crashes;    // failures after it had started, with no long run between them
    int64_t last_run_ns; // how long it had run at the last of those

    bool has_tried_setup; // passed or failed, so the stream need not wait for it
    bool has_finished;    // by itself, or because all its sources did
    bool has_followed;    // the latter
    bool was_cut_short;   // killed at a stop, before its `teardown` had ended
    bool has_repeated;    // it plays a file, and failed after it had sent a part
    bool wants_restart;
    int64_t awaited_until_ns; // by the command that asked for that, until the next `setup` ends
    bool is_leaving;          // with its stream, or in a reload
    char *restart_reason;     // for the log of that reload
    bool is_sealed;           // its inputs are cut, so that a cycle can end
    bool has_explained_wait;  // in the log: that others wait for its `setup`, or it for theirs
    uint64_t last_search;     // that passed it, in a walk of the graph

    // Of the current process.
    struct tl_process *process;
    bool is_set_up, is_started;
    bool is_done; // it has finished or failed, and only has to exit
    enum tl_told told;
    bool was_interrupted;
    int64_t launched_ns, started_ns;
    uint64_t calls_at_launch;
    json_t *breakpoint;  // where it waits for `debug`, or NULL
    int debugger_fd;     // until `debug` has taken it
    int64_t resumed_ns;  // from its last breakpoint
    json_t *remarks;     // see vitals.h
    json_t *tracebacks;  // the last few that it logged, as keys from old to new; or NULL
    json_t *live_fields; // that it takes from `set` while it runs: true, a list or NULL
    json_t *imported;    // the digest of each of the project's files that it runs
    enum tl_config_state config_state;
    bool have_ports_changed; // since it was told
    int64_t kill_ns;         // 0 for no deadline
};

// Walks the nodes whose processes run its class: its replicas, or else itself.
// NOLINTBEGIN(bugprone-macro-parentheses): `worker` is a name to declare
#define TL_EACH_WORKER(worker, node)                                                                                   \
    for (__typeof__(node) worker = (node)->replicas ? (node)->replicas : (node); worker; worker = worker->next_replica)
// NOLINTEND(bugprone-macro-parentheses)

struct tl_node *tl_node_create(struct tl_runtime *runtime, const struct tl_plan_node *spec, struct tl_error *err);
// Without its replicas.
struct tl_node *tl_node_create_alone(struct tl_runtime *runtime, const struct tl_plan_node *spec, struct tl_error *err);
// Accepts NULL. It must have no process.
void tl_node_destroy(struct tl_node *node);

// For links of up to `capacity`. Takes a zeroed output, which is to be freed also after a failure.
int tl_graph_output_init(struct tl_graph_output *output, struct tl_node *node, uint32_t capacity, struct tl_error *err);
// Cuts its links.
void tl_graph_output_free(struct tl_graph_output *output);

// Takes `body`. Without a process the message is dropped: a new one is told everything afresh.
void tl_node_send(struct tl_node *node, json_t *body, const int *fds, size_t fd_count);
void tl_node_send_order(struct tl_node *node, const char *op);

// tl_graph_link_destroy takes it out again.
void tl_node_add_side_link(struct tl_node *node, struct tl_graph_link *link);
// Whether it, or one of its replicas, has a process.
bool tl_node_has_processes(const struct tl_node *node);

// Itself or the first of its replicas that waits at a breakpoint, or NULL.
struct tl_node *tl_node_at_breakpoint(struct tl_node *node);

// supervise.c

// Starts, restarts and times out its process.
void tl_node_reconcile(struct tl_node *node);
// Asks its process to end, and kills it if that takes too long.
void tl_node_end(struct tl_node *node, enum tl_told how);
// Sends `event`, which it takes, to the command that its stream is attached to, if the recipe has `wants_events`.
void tl_node_send_event(const struct tl_node *node, json_t *event);

// log/node_log.c

// The runtime's words about a node.
void tl_node_log(const struct tl_node *node, enum tl_level level, const char *format, ...) TL_PRINTF(3, 4);
// A failure, with the node's own stack trace if there is one.
void tl_node_log_failure(const struct tl_node *node, const char *trace);
// Process hooks.
void tl_node_log_line(void *node, int fd, const char *text, size_t size);
void tl_node_log_packet(void *node, const void *data, size_t size);
// Reports the records that the node could not send.
void tl_node_log_losses(struct tl_node *node);
