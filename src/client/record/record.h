// The conversation of `record` with the runtime, from the load of the recorder to its report.
#pragma once

#include "base/name.h"
#include "client/connection.h"

// Set the first four, and zero the rest.
struct tl_recording {
    struct tl_connection *connection;
    const char *path;    // as it was typed
    int file;            // borrowed, to see its size
    int64_t duration_ns; // 0 for no limit

    char stream[TL_NAME_SIZE];
    int64_t load_id, graph_id, end_id;
    int64_t started_ns; // 0 until the recorder runs
    int64_t progress_due_ns;
    bool shows_progress;
    bool is_closed; // the recorder has made its report
    int64_t written, dropped;
    struct tl_error failure; // the first; empty if none
};

// Borrows `recipe`. Prints the report, and returns the exit status.
int tl_recording_run(struct tl_recording *recording, json_t *recipe);
