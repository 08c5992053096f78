// The runtime's side of other machines. While this one is joined it keeps a bridge running: a process that talks to the
// server, and that is wired like a node whose ports come and go. The runtime alone decides what it may read.
#pragma once

#include "runtime/supervise/stream.h"

struct tl_bridge {
    struct tl_runtime *runtime;
    json_t *joined; // NULL when this machine has not joined, or `damage` says why it cannot tell
    char *damage;

    struct tl_node *node; // of no stream. Made when first needed
    int64_t pause_ns;     // before the next restart
    int64_t restart_ns;
    bool is_ending; // its process is no longer spoken or listened to
    int64_t kill_ns;

    bool is_connected;
    char *reason;            // why it is not; NULL until it has connected or failed
    enum tl_error_code code; // of that reason, or of the damage

    json_t *catalog; // as last sent
    json_t *ends;    // by address, the `ended` message for the last ring that other machines read; or NULL
    struct tl_export *exports;
    struct tl_import *imports;
    struct tl_rejoin *rejoins;
};

// Reads what is stored, and names the machine. NULL when out of memory.
struct tl_bridge *tl_bridge_create(struct tl_runtime *runtime, struct tl_error *err);
// Accepts NULL. It must have no process.
void tl_bridge_destroy(struct tl_bridge *bridge);

// Reads what is stored again, and answers once a new bridge, if there is to be one, has connected or failed.
int tl_bridge_rejoin(struct tl_bridge *bridge, struct tl_request request, struct tl_error *err);

// After the links are wired, and before any node starts.
void tl_bridge_settle(struct tl_bridge *bridge);

// Whether it is connected to the server. If not, `why` says what is missing to reach `machine`.
bool tl_bridge_may_reach(const struct tl_bridge *bridge, const char *machine, struct tl_error *why);
// The answer to `machines`.
json_t *tl_bridge_report(const struct tl_bridge *bridge);

// exports.c: the outputs that other machines ask for.

void tl_exports_want(struct tl_bridge *bridge, const char *address);
void tl_exports_unwant(struct tl_bridge *bridge, const char *address);
// Before a node's output is freed: remembers where it ended, for readers that are cut off.
void tl_exports_note_end(struct tl_bridge *bridge, const struct tl_node *node, size_t output);
// Has the public outputs' bags numbered. Tells a running bridge what is public, and wires what is also wanted.
void tl_exports_settle(struct tl_bridge *bridge);
// Cuts them all, and forgets what was wanted and what the bridge was told.
void tl_exports_clear(struct tl_bridge *bridge);
json_t *tl_exports_report(const struct tl_bridge *bridge);

// imports.c: the outputs of other machines that links ask for.

// The ring to wire such a link to, or NULL. It lasts while each pass of settling asks for it. `why` is left empty while
// bags can come, and else says what is missing.
struct tl_outlet *tl_imports_find(struct tl_bridge *bridge, const struct tl_address *address, struct tl_error *why);
// Lets go of those that no link asked for in this pass.
void tl_imports_settle(struct tl_bridge *bridge);
// Tells a new process of them all.
void tl_imports_introduce(struct tl_bridge *bridge);
// The messages `import` and `output_removed`.
void tl_imports_hear(struct tl_bridge *bridge, const json_t *body);
void tl_imports_hear_removed(struct tl_bridge *bridge, const json_t *body);
// After its process has ended.
void tl_imports_mourn(struct tl_bridge *bridge);
// No link may be wired to any.
void tl_imports_free(struct tl_bridge *bridge);
// Whether the node that writes that output is in `Error`.
bool tl_imports_has_failed(const struct tl_bridge *bridge, const struct tl_address *address);
// A link's `network`, in the graph.
json_t *tl_imports_report(const struct tl_bridge *bridge, const struct tl_address *address, uint64_t lost,
                          uint64_t uncounted_gaps);
