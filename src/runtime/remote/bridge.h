// The runtime's side of other machines. While this one is joined it keeps a bridge running: a process that talks to the
// server, and that is wired like a node whose ports come and go. The runtime alone decides what it may read.
#pragma once

#include "runtime/supervise/stream.h"

struct tl_bridge_process {
    struct tl_runtime *runtime;
    json_t *joined; // NULL when this machine has not joined, or `damage` says why it cannot tell
    char *damage;

    struct tl_node *node; // of no stream. Made when first needed
    int64_t backoff_ns;   // before the next restart
    int64_t restart_ns;
    bool is_ending; // its process is no longer spoken or listened to
    int64_t kill_ns;

    bool is_connected;
    char *reason;            // why it is not; NULL until it has connected or failed
    enum tl_error_code code; // of that reason, or of the damage

    json_t *catalog; // as last sent
    json_t *ends;    // by address, the `ended` message for the last ring that other machines read; or NULL
    struct tl_exported_output *exports;
    struct tl_imported_output *imports;
    struct tl_rejoin *rejoins;
};

// Reads what is stored, and names the machine. NULL when out of memory.
struct tl_bridge_process *tl_bridge_process_create(struct tl_runtime *runtime, struct tl_error *err);
// Accepts NULL. It must have no process.
void tl_bridge_process_destroy(struct tl_bridge_process *bridge);

// Reads what is stored again, and answers once a new bridge, if there is to be one, has connected or failed.
int tl_bridge_process_rejoin(struct tl_bridge_process *bridge, struct tl_request request, struct tl_error *err);

// After the links are wired, and before any node starts.
void tl_bridge_process_reconcile(struct tl_bridge_process *bridge);

// Whether it is connected to the server. If not, `why` says what is missing to reach `machine`.
bool tl_bridge_process_may_reach(const struct tl_bridge_process *bridge, const char *machine, struct tl_error *why);
// The answer to `machines`.
json_t *tl_bridge_process_report(const struct tl_bridge_process *bridge);

// exports.c: the outputs that other machines ask for.

void tl_exports_want(struct tl_bridge_process *bridge, const char *address);
void tl_exports_unwant(struct tl_bridge_process *bridge, const char *address);
// Before a node's output is freed: remembers where it ended, for readers that are cut off.
void tl_exports_note_end(struct tl_bridge_process *bridge, const struct tl_node *node, size_t port);
// Has the public outputs' bags numbered. Tells a running bridge what is public, and wires what is also wanted.
void tl_exports_reconcile(struct tl_bridge_process *bridge);
// Cuts them all, and forgets what was wanted and what the bridge was told.
void tl_exports_clear(struct tl_bridge_process *bridge);
json_t *tl_exports_report(const struct tl_bridge_process *bridge);

// imports.c: the outputs of other machines that links ask for.

// The ring to wire such a link to, or NULL. It lasts while each pass of reconciling asks for it. `why` is left empty
// while bags can come, and else says what is missing.
struct tl_graph_output *tl_imports_find(struct tl_bridge_process *bridge, const struct tl_address *address,
                                        struct tl_error *why);
// Lets go of those that no link asked for in this pass.
void tl_imports_reconcile(struct tl_bridge_process *bridge);
// Tells a new process of them all.
void tl_imports_announce(struct tl_bridge_process *bridge);
// The messages `import` and `output_removed`.
void tl_imports_on_status(struct tl_bridge_process *bridge, const json_t *body);
void tl_imports_on_removed(struct tl_bridge_process *bridge, const json_t *body);
// After its process has ended.
void tl_imports_after_exit(struct tl_bridge_process *bridge);
// No link may be wired to any.
void tl_imports_free(struct tl_bridge_process *bridge);
// Whether the node that writes that output is in `Error`.
bool tl_imports_has_failed(const struct tl_bridge_process *bridge, const struct tl_address *address);
// A link's `network`, in the graph.
json_t *tl_imports_report(const struct tl_bridge_process *bridge, const struct tl_address *address, uint64_t lost,
                          uint64_t uncounted_gaps);
