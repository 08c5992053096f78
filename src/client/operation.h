// The client: every operation, each written once and listed in operation.c. An operation declares its options
// (option.h), gets a call (call.h), talks to the runtime (connection.h), and advises through its caller (advice.h).
// Nothing here prints, exits or shares state, so any number may run at once, on any threads.
#pragma once

#include <tatolab/frame.h>

#include "client/option.h"
#include "client/status.h"

// One of the things that an operation hands out as it goes: a log record, a followed bag, a saved frame.
struct tl_item {
    const json_t *value;
    const char *line; // the same as JSON text, exactly as it is stored; NULL when it is not stored
    size_t line_size;
};

struct tl_buffer;
struct tl_frame_info;
struct tl_phrase;
struct tl_next_step;

// Whoever runs an operation. The callbacks are optional, run on the calling thread, and borrow what they are given.
struct tl_caller {
    int cancel_fd; // the operation ends soon after this becomes readable; may be -1
    void *user;
    bool (*emit)(void *user, const struct tl_item *item); // false cancels
    void (*note)(void *user, const char *text);           // worth telling, but no part of the result
    bool has_stdin;                                       // an operation may read the process's

    // How advice is worded, when not for a shell: see advice.h. Any thread. `word_option` may decline, with false.
    void (*word_step)(void *user, const struct tl_next_step *step, struct tl_buffer *out);
    bool (*word_option)(void *user, const char *option, struct tl_phrase *out);

    // With this, `exchange` writes no file, and hands over each frame instead. It runs on another
    // thread, beside `note`, one frame at a time.
    int (*take_frame)(void *user, const struct tl_frame_info *frame, const struct tl_image *image,
                      struct tl_error *err);
};

// What a person needs in order to use it.
struct tl_usage {
    const char *name;
    const char *summary;
    const char *details;  // paragraphs, each on one line
    const char *examples; // command lines, one on each line
    const struct tl_option *options;
};

struct tl_call;

struct tl_operation {
    struct tl_usage usage;
    bool changes_streams;
    int (*run)(struct tl_call *call, struct tl_error *err);
};

// Ends with NULL.
extern const struct tl_operation *const tl_operations[];
// NULL when there is none.
const struct tl_operation *tl_operation_named(const char *name);

extern const struct tl_operation tl_streams_operation, tl_diagnose_operation, tl_graph_operation, tl_tap_operation,
    tl_logs_operation, tl_exchange_operation, tl_stop_operation, tl_start_operation, tl_restart_operation,
    tl_set_operation, tl_send_operation, tl_rm_operation, tl_expose_operation, tl_top_operation, tl_run_operation,
    tl_dev_operation, tl_replay_operation, tl_record_operation, tl_join_operation, tl_leave_operation,
    tl_machines_operation, tl_export_operation, tl_history_operation, tl_trace_operation, tl_repro_operation,
    tl_debug_operation;

// Checks `arguments` and runs it. Returns 0, or a failure from status.h. `*result` is the caller's, and NULL after a
// failure or when the operation only emits.
int tl_operation_run(const struct tl_operation *operation, const json_t *arguments, const struct tl_caller *caller,
                     json_t **result, struct tl_error *err);
