// What libtatolab.so exports for the Python extension alone. The two ship together, so any release may change this.
#pragma once

#include <tatolab/tatolab.h>

#include "../base/error_code.h"
#include "../base/name.h"
#include "../endpoint/sender.h"
#include "../shm/layout.h"
#include "../wire/array.h"
#include "../wire/bag_rewrite.h"

// The config as it was given. A class whose `config` is NULL reads this: it is not checked when the node runs.
TL_API const char *tl_config_json(const struct tl_context *ctx);

// `text`, which may quote Python source, with the secrets of `config_json` hidden. The caller frees it; NULL on
// failure.
TL_API char *tl_hide_secrets(const char *text, const char *config_json);

TL_API const char *tl_runtime_id(const struct tl_context *ctx);

// When the stream's nodes were let start together, which was earlier for one that has been restarted. From `start` on.
TL_API int64_t tl_stream_began_ns(const struct tl_context *ctx);

// For a node that cuts its bags into pieces and handles one a call: says that it took a piece, and whether it has more.
// To the node's loop and to tl_write, that piece is then the last bag read, and the others are queued. With a NULL
// `piece` it took none. From the first call on, `repro` saves that input's pieces in place of its bags.
TL_API void tl_input_note_piece(struct tl_input *input, const struct tl_bag *piece, bool has_more);

// What a recorder must know of a bag, beside what tl_read says.
struct tl_arrival {
    int64_t written_ns;
    uint64_t dropped; // by its link, in all, before it
    size_t frame_count;
    char surface_ids[16][TL_SURFACE_ID_SIZE];
};

// As tl_read. `arrival` may be NULL.
TL_API int tl_read_arrival(struct tl_input *input, struct tl_bag *bag, struct tl_arrival *arrival,
                           struct tl_error *err);
// How many bags the link from `source` has been sent.
TL_API uint64_t tl_input_sent_from(struct tl_input *input, const char *source);
// Sends a JSON object to the command that loaded the stream, as a `report` event.
TL_API void tl_send_report(struct tl_context *ctx, const char *json);

// The addresses of an input's sources, as a JSON list. The caller frees it; NULL on failure.
TL_API char *tl_input_sources(struct tl_input *input);
// Tells the runtime that the node runs this version of a project's file, so that a reload can tell if it has changed.
TL_API void tl_note_import(struct tl_context *ctx, const char *path, const char *digest);

// Says where the exception that is about to be reported was raised, for `diagnose`.
TL_API void tl_note_exception_place(struct tl_context *ctx, const char *place);
// Says that a thread has stopped at `place`, and hands the runtime a copy of `fd` for `tatolab debug` to talk over.
// With a NULL `place`, says that it goes on.
TL_API void tl_note_breakpoint(struct tl_context *ctx, const char *place, int fd);

// In place of tl_on_config, for a node that checks its own config. `answer` gets the runtime's `config` message and
// returns the reply, both as JSON. The reply is borrowed until the next call; NULL is a failure.
TL_API void tl_on_config_request(struct tl_context *ctx, const char *(*answer)(const char *request));

#define TL_MAX_TASKS 4096
#define TL_MAX_CONCURRENCY 1024

// From `setup`: the `process` hook only begins a task for the call, and this many may be under way.
TL_API void tl_set_concurrency(struct tl_context *ctx, unsigned concurrency);
// Begins a call, or background work, which inherits the stamp and frames of the call that this thread is in. Returns
// its ID, or 0.
TL_API uint64_t tl_task_begin(struct tl_context *ctx, bool is_call, struct tl_error *err);
// From now on this thread reads, writes and makes frames for that task. One that has ended, or 0, is none.
TL_API void tl_task_enter(uint64_t task);
// `failure`, which may be NULL, is logged and counted.
TL_API void tl_task_end(struct tl_context *ctx, uint64_t task, const struct tl_error *failure);
// Whether this thread is in a plain call of `process`.
TL_API bool tl_is_in_process(struct tl_context *ctx);
// When a node that is being stopped will be killed. 0 while it may take as long as it needs.
TL_API int64_t tl_kill_ns(struct tl_context *ctx);

// Has the main thread call `callback` before it waits for anything. From a hook only.
TL_API void tl_on_wait(struct tl_context *ctx, void (*callback)(void));

// The whole `main` of tatolab-dispatcher.
TL_API int tl_dispatcher_main(int argc, char **argv);

// A context in an outside program. One thread at a time may wait for its bags.

// A connection to the runtime, or a negative number.
TL_API int tl_guest_connect(struct tl_error *err);
// Takes `fd`, a connection whose `open_frames` or `subscribe` has just been answered. NULL on failure.
TL_API struct tl_context *tl_guest_open(int fd, struct tl_error *err);
// Only once its frames are gone. Accepts NULL.
TL_API void tl_guest_free(struct tl_context *ctx);
// In the child of a fork, in place of that.
TL_API void tl_guest_abandon(struct tl_context *ctx);
TL_API struct tl_input *tl_guest_input(struct tl_context *ctx);
// The frames that a bag names have been sent by a tl_sender, and may no longer be written.
TL_API void tl_guest_note_sent(struct tl_context *ctx, const struct tl_bag *bag);

enum tl_guest_state {
    TL_GUEST_WAITS,
    TL_GUEST_HAS_BAGS,
    TL_GUEST_ENDED,   // with its stream
    TL_GUEST_CUT_OFF, // the runtime has gone
};

TL_API enum tl_guest_state tl_guest_state(struct tl_context *ctx);
// Until the state changes, a signal comes or the time is over. May return early.
TL_API void tl_guest_wait(struct tl_context *ctx, int64_t timeout_ns);
// The same in two steps, for an event loop. If the first returns true, wait between them for either of `fds`.
TL_API bool tl_guest_begin_sleep(struct tl_context *ctx, int fds[2]);
TL_API void tl_guest_end_sleep(struct tl_context *ctx, bool has_messages);
// Ends a wait, and every later one. Any thread.
TL_API void tl_guest_interrupt(struct tl_context *ctx);

// A node that runs in a test's process. Opening and freeing are for one thread at a time.
struct tl_harness;

// Each port gets one link, with the port's delivery and capacity. No capacity is 0.
struct tl_harness_params {
    const char *name;
    const struct tl_port *inputs, *outputs;
    size_t input_count, output_count;
};

TL_API struct tl_harness *tl_harness_open(const struct tl_harness_params *params, struct tl_error *err);
// Only once the node's frames and effects are gone. Accepts NULL.
TL_API void tl_harness_free(struct tl_harness *harness);

TL_API struct tl_context *tl_harness_node(struct tl_harness *harness);
// The test's own context, which may hold any number of frames and is never freed. NULL before the first harness.
TL_API struct tl_context *tl_harness_tester(void);
// The test's end of the link on one of the node's ports.
TL_API struct tl_output *tl_harness_feed(struct tl_harness *harness, const struct tl_input *input);
TL_API struct tl_input *tl_harness_drain(struct tl_harness *harness, const struct tl_output *output);

// The test has sent its last bag to that input.
TL_API void tl_harness_finish_input(struct tl_input *input);

// Whether the loop would now call a reactive node's `process`.
TL_API bool tl_harness_is_due(struct tl_harness *harness);
// Calls `process` on this thread, as the loop does.
TL_API void tl_harness_process(struct tl_harness *harness, tl_hook process, void *self);

typedef void (*tl_record_visitor)(const struct tl_log_entry *entry, void *argument);
// Shows, then forgets, what the node has logged.
TL_API void tl_harness_take_records(struct tl_harness *harness, tl_record_visitor visit, void *argument);
