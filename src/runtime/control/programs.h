// Outside programs: connections that read an output or write to an input. The runtime wires each like a node that
// belongs to no stream, over its own connection, and takes everything back when that closes.
#pragma once

#include "runtime/supervise/stream.h"

enum tl_program_role {
    TL_HOLDS_FRAMES, // and has no link
    TL_SUBSCRIBES,
    TL_SENDS,
};

struct tl_program {
    struct tl_program *next;
    enum tl_program_role role;
    struct tl_client *client; // NULL for a sender that has left while its bags are still queued
    int64_t pid;
    struct tl_node *node;
    struct tl_graph_link *link; // NULL once a sender's target has gone
    bool was_told_to_end;
    int64_t look_ns, look_pause_ns; // when to see whether those bags have been read

    struct tl_plan_node spec;
    struct tl_plan_port port;
    struct tl_plan_link link_spec;
};

// These answer `request`, and then set the program up as a node. `spec` has the link's source, profile and capacity.
int tl_program_hold_frames(struct tl_client *client, struct tl_request request, struct tl_error *err);
int tl_program_subscribe(struct tl_client *client, struct tl_request request, const struct tl_plan_link *spec,
                         struct tl_error *err);
int tl_program_send_to(struct tl_client *client, struct tl_request request, struct tl_node *target, size_t port,
                       struct tl_error *err);

// Before a client is freed, or a node destroyed.
void tl_programs_forget_client(struct tl_runtime *runtime, const struct tl_client *client);
void tl_programs_forget_node(struct tl_runtime *runtime, const struct tl_node *node);

// How many of the bags that programs sent to its `ordered` and `lossless` inputs it will never read.
uint64_t tl_programs_count_dropped(const struct tl_node *node);

// After the streams' own links.
void tl_programs_reconcile(struct tl_runtime *runtime);
