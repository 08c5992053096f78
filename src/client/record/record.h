// `record`. record.c makes the file, plan.c describes a stream of one node that fills it (see
// python/tatolab/_recording/recorder.py), and follow.c loads that stream and follows the runtime's events until it
// ends.
#pragma once

#include "client/call.h"

// Set the first four, and zero the rest.
struct tl_recording {
    struct tl_call *call;
    struct tl_connection *connection;
    const char *path; // as it was typed
    int file;         // borrowed, to see its size

    const char *stream;
    int64_t load_id, graph_id, end_id;
    int64_t started_ns; // 0 until the recorder runs
    int64_t progress_due_ns;
    bool is_closed; // the recorder has reported its totals
    json_int_t written, dropped;
    struct tl_error failure; // the first; empty if none
};

// The full address of each output that the arguments name, once each. NULL, with the near names, for one that is not
// there.
json_t *tl_record_channels(struct tl_connection *connection, const json_t *arguments, struct tl_error *err);

// A recipe with its plan: see docs/internals/protocols.md. NULL on failure.
json_t *tl_record_recipe(json_t *channels, const char *path, struct tl_error *err);

// Borrows `recipe`. The result is `{"written", "dropped", "bytes"}`. A caller with `emit` gets the same four times a
// second, with `elapsed_ns`.
int tl_record_follow(struct tl_recording *recording, json_t *recipe, struct tl_error *err);
