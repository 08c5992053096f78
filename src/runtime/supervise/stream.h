// A stream that the runtime knows: loaded, on its way in or out, or only stored.
#pragma once

#include "runtime/control/client.h"
#include "runtime/log/journal.h"
#include "runtime/plan/graph.h"

#define TL_MAX_STREAMS 1000

enum tl_mode {
    TL_MODE_RUN, // attached, until every node has finished
    TL_MODE_DEV, // attached
    TL_MODE_KEPT,
};

// When to answer a request.
enum tl_until {
    TL_UNTIL_APPLIED, // the graph that it brought is the stream's
    TL_UNTIL_SETTLED, // nothing is starting, stopping or being stored
    TL_UNTIL_STORED,
    TL_UNTIL_LOGGED, // what was logged before it is on disk
};

struct tl_stream {
    struct tl_stream *next;
    struct tl_runtime *runtime;
    char name[TL_NAME_SIZE];
    enum tl_mode mode;
    bool is_strict;
    struct tl_client *owner; // of an attached one
    json_t *levels;          // what `expose` changed

    struct tl_graph graph;    // a plan and a recipe stay after it stops; a damaged kept stream has neither
    struct tl_graph upcoming; // takes over once the nodes that leave have gone
    bool upcoming_resets_levels;
    struct tl_journal *journal;
    int64_t unloaded_ns;
    bool is_gate_open;  // nodes may start
    bool holds_players; // but not yet those that play files
    int64_t gate_closed_ns;
    int64_t patience_ns;      // how long the gate may stay closed for it or a stream that reads it; as of the last pass
    int64_t began_ns;         // when the players were let start
    int64_t leaving_since_ns; // 0 unless nodes are being stopped

    const char *ending; // why it is to stop, as the `ended` event says; NULL while it should run
    char *failure;      // why it could not be loaded, or what --strict found
    char *refused_load; // why the last reload was refused, so that it runs older code than its files have
    struct tl_waiter *waiters;
    struct tl_change *changes;
    uint64_t config_version; // counts the changes that its plan has taken

    // Of a kept one. See store.h.
    int64_t kept_ms;
    bool is_stopped; // by a command, so it does not come back with the runtime
    bool is_removed;
    int64_t retry_ns, retry_backoff_ns; // after a load that failed; 0 for no retry
    bool is_unstored;
    struct tl_storing *storing;
    char *store_failure;            // for the commands that wait
    char *unstored_because;         // until a later try passes
    int64_t store_retry_ns;         // 0 for none
    char stored_name[TL_NAME_SIZE]; // of its file, if it has one
};

struct tl_stream *tl_stream_create(struct tl_runtime *runtime, const char *name, enum tl_mode mode,
                                   struct tl_error *err);
// `name` is cast. NULL, with the choices, when there is none.
struct tl_stream *tl_stream_find(const struct tl_runtime *runtime, const char *name, struct tl_error *err);

// Takes a built graph, and zeroes `graph`. It runs once the old one has stopped. Unless `afresh`, the nodes that have
// not changed run on.
void tl_stream_replace(struct tl_stream *stream, struct tl_graph *graph, bool afresh);
// Stops it. An attached one is then forgotten.
void tl_stream_end(struct tl_stream *stream, const char *because);
// As the commands `stop` and `rm` do: a kept one does not come back.
void tl_stream_stop(struct tl_stream *stream, bool and_remove);
// Copies `why`; NULL clears it.
void tl_stream_set_failure(struct tl_stream *stream, const char *why);

// `text` for an answer, with the stream's secrets hidden.
json_t *tl_stream_show(const struct tl_stream *stream, const char *text);

// Whether it has nodes, or is about to.
static inline bool tl_stream_is_live(const struct tl_stream *stream)
{
    return stream->graph.nodes || stream->upcoming.nodes;
}

bool tl_stream_has_finished(const struct tl_stream *stream);

void tl_streams_reconcile(struct tl_runtime *runtime);

// stop_order.c

// Tells each node whose sources have all finished to finish too.
void tl_stream_finish_readers(struct tl_stream *stream);
// Starts a node again, with the nodes that finished because it did.
void tl_stream_restart_node(struct tl_stream *stream, struct tl_node *node);
// Stops the nodes that are leaving, sources first. Returns whether they have all gone.
bool tl_stream_stop_leaving_nodes(struct tl_stream *stream);
// When nothing else is left to reconcile: nodes that only wait for each other are let stop, by sealing one of them.
void tl_streams_break_cycles(struct tl_runtime *runtime);
// Logs what the links into leaving nodes lost, since their counters may go with them.
void tl_stream_log_losses(const struct tl_stream *stream);
// Finds the first thing that --strict does not allow.
int tl_stream_check_strictly(const struct tl_stream *stream, struct tl_error *err);
// For a `run` that has finished: finds what makes its result wrong, even without --strict.
int tl_stream_check_result(const struct tl_stream *stream, struct tl_error *err);

// start_order.c

// Lets the nodes of each stream start, once they and all that read from them are set up.
void tl_streams_open_gates(struct tl_runtime *runtime);
// A file can wait for as long as it takes. Lets those that play one start, once all that is downstream is set up.
void tl_stream_release_players(struct tl_stream *stream);

// control/waiters.c

// Answers `request` when the time has come.
void tl_stream_answer_later(struct tl_stream *stream, struct tl_request request, enum tl_until until);
// The same, with the members of `extra`, which it takes, in the result.
void tl_stream_answer_later_with(struct tl_stream *stream, struct tl_request request, enum tl_until until,
                                 json_t *extra);
// Refuses those that wait for it to settle.
void tl_stream_refuse_waiters(struct tl_stream *stream, const char *why);
// Answers those whose time has come; with `all`, the rest too.
void tl_stream_answer_waiters(struct tl_stream *stream, bool all);
