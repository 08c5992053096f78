// A command that is connected to the runtime.
#pragma once

#include "runtime/control/peer.h"

struct tl_graph_output;

struct tl_client {
    struct tl_client *next;
    struct tl_peer peer;
    uint64_t serial;
    int64_t silent_until_ns; // when to hang up on one that has not asked anything; 0 once it has

    struct tl_stream *stream;       // attached to it
    struct tl_graph_output *output; // that it taps
    bool counts_as_reader;
    uint32_t holder;
};

// What it takes to answer later. The client may have gone by then; zero is no one.
struct tl_request {
    uint64_t client;
    int64_t id;
};

// Takes `fd`.
void tl_client_accept(struct tl_runtime *runtime, int fd);

// Takes `event`.
void tl_client_tell(struct tl_client *client, json_t *event);

// Makes `output`, which may be NULL, the one that it taps.
void tl_client_tap(struct tl_client *client, struct tl_graph_output *output, bool counts_as_reader);
// Tells the taps of an output that is about to go.
void tl_clients_forget_output(struct tl_runtime *runtime, const struct tl_graph_output *output);

// Ends the streams and holds of those that have gone, and frees them.
void tl_clients_reconcile(struct tl_runtime *runtime);

// NULL when it has gone.
struct tl_client *tl_request_client(const struct tl_runtime *runtime, struct tl_request request);
// Takes `result`.
void tl_request_answer(struct tl_runtime *runtime, struct tl_request request, json_t *result, const int *fds,
                       size_t fd_count);
void tl_request_refuse(struct tl_runtime *runtime, struct tl_request request, const char *why);
// `why` gives only the cause. The client adds advice, from `code` and the `stream` that it concerns, which may be NULL.
void tl_request_refuse_as(struct tl_runtime *runtime, struct tl_request request, enum tl_error_code code,
                          const char *why, const char *stream);

// requests.c
void tl_request_handle(struct tl_client *client, const json_t *body);
