// libtatolab.so: the loop that every node runs, and the public API's context. A file calls only those on earlier lines:
//
//   context.c (the node's state and ports)
//   control.c (the runtime's messages, and the lock)
//   log.c, capture.c (what a failing call had read), task.c (calls that overlap, and background work), frame.c
//   config.c, live_config.c, priority.c, input.c, output.c, effect.c
//   loop.c (when each hook runs)
//   main.c (a node's own process), harness.c (a test's), guest.c (an outside program's)
//
// replicas/ is for a node that runs as several processes.
#pragma once

#include <pthread.h>
#include <sys/uio.h>

#include "base/text.h"
#include "endpoint/endpoint.h"
#include "node/sdk.h"
#include "shm/capture.h"

#define TL_NEVER INT64_MAX

struct tl_input {
    struct tl_context *ctx;
    char name[TL_NAME_SIZE];
    _Atomic size_t link_count;
    json_t *sources;         // their addresses
    bool have_sources_ended; // as the runtime last said
    bool has_shown_end;      // the node knows that it has finished
    struct tl_reader_end *ends;
    struct tl_holds read_outside_calls; // frames
    uint64_t dropped_by_dispatcher;     // in a replica
    size_t last_counted;                // by tl_input_queued
    bool is_in_pieces, has_pieces;      // see tl_input_note_piece
    struct tl_span span;                // from the last bag read
};

struct tl_output {
    struct tl_context *ctx;
    char name[TL_NAME_SIZE];
    _Atomic bool is_linked;
    struct tl_ring ring;
    struct tl_writer writer;
};

// What the runtime, or the node itself, has asked for. It only ever grows.
enum tl_order {
    TL_ORDER_WAIT,
    TL_ORDER_SET_UP,
    TL_ORDER_GO,
    TL_ORDER_DRAIN,
    TL_ORDER_STOP,
};

// When to call `process`. The main thread's alone.
struct tl_schedule {
    enum tl_execution execution;
    int64_t interval_ns;
    int64_t tick_ns;
    int64_t call_at_ns;
    int watched_fd;
    uint64_t arrivals_seen;
    int64_t retry_ns, retry_pause_ns; // see plan_retry
    uint64_t calls_at_wait;           // these two as of the last wait
    int64_t waited_ns;
    bool owes_a_call; // for a bag that an overlapping call seemed about to read
    bool was_signalled;
    void (*before_waiting)(void); // see tl_on_wait
    struct tl_spinner spinner;
};

// One call of `process`, or background work.
struct tl_process_call {
    bool is_running;
    bool is_background;
    bool read_a_bag;
    bool has_tried_to_read; // of a task
    bool left_bags;         // its last read saw more queued
    bool failed;
    int64_t last_timestamp_ns;
    int64_t first_read_ns; // see tl_loop_call_process
    int64_t ended_ns;
    bool was_brief;
    struct tl_holds read; // frames, valid until it returns
    struct tl_holds made;
    struct tl_span span;       // of the bags that it writes
    struct tl_buffer captured; // by a task: see capture.h
    uint32_t left_out;         // of that
};

// See task.h.
struct tl_task {
    uint64_t id; // its place in the table, plus a multiple of TL_MAX_TASKS; 0 for a free place
    int64_t began_ns;
    struct tl_process_call call;
    struct tl_holds inherited; // the frames of the call that spawned it
};

struct tl_tasks {
    unsigned concurrency;   // 0 when `process` is a plain call. Fixed in `setup`
    _Atomic unsigned calls; // may be read without the lock
    unsigned unread_calls, in_background, blocked_writers;
    bool has_read, has_failed; // one of the calls, lately
    struct tl_task *items;
    size_t used;
};

// See live_config.h.
struct tl_live_config {
    tl_hook hook;
    const char *const *fields;
    const char *(*answer)(const char *request);
    json_t *request;      // under the context's lock
    pthread_mutex_t lock; // guards the context's `config`
};

struct tl_context {
    // Fixed before any hook runs.
    const struct tl_node_class *class;
    void *self;
    pthread_t main_thread;
    char runtime_id[TL_ID_SIZE], node_id[TL_ID_SIZE], name[TL_NAME_SIZE], stream[TL_NAME_SIZE];
    const char *linked_ports; // in a check
    int64_t stream_began_ns;
    char scheduling[sizeof "realtime"];
    struct tl_input *inputs;
    struct tl_output *outputs;
    size_t input_count, output_count;
    size_t own_inputs, own_outputs; // the first ones. The rest are between a dispatcher and its replicas
    bool is_replica, is_guest;
    struct tl_node_page *page;   // NULL in a check
    struct tl_capture *captures; // two, in a Python node's own process
    int wake_fd;                 // an eventfd
    struct tl_pool pool;
    // In a harness, takes the parts of each packet in place of the log socket. False when the record is lost.
    bool (*keep_record)(struct tl_context *ctx, const struct iovec *parts, size_t count);

    char *config_text;
    json_t *config;
    struct tl_live_config live;

    uint64_t reported_done;  // by a replica
    _Atomic bool is_cut_off; // a guest, from the runtime
    bool is_forked;
    bool is_unpaced;
    _Atomic enum tl_order order;
    _Atomic int64_t kill_ns;  // when the runtime will kill it, once that has said; else 0
    _Atomic bool is_alerted;  // something but a bag or an order is for the loop to look at
    _Atomic bool awaits_ends; // it has asked whether an input has finished
    _Atomic bool has_failed;
    _Atomic int64_t log_may_wait_from_ns;
    _Atomic int64_t repeats_due_ns;
    _Atomic int64_t trim_due_ns;
    struct tl_schedule schedule;
    struct tl_process_call call; // under way on the main thread, or the last one

    // Guards the rest, and all that the ports point to. It is never held while waiting or in a hook.
    pthread_mutex_t lock;
    struct tl_channel control;
    _Atomic uint32_t messages_seen; // may be read without it
    json_t *addresses;              // every source's, kept for good since bags point at them
    struct tl_holder holder;
    uint64_t bags_held; // numbers the groups in the holds
    struct tl_tasks tasks;
    struct tl_capture *capture; // the one for the call under way
    const struct tl_process_call *shown_call;
    struct tl_holds failed_call_frames;
    json_t *replicas; // how they are, in a dispatcher
    struct tl_repeat *repeats;
    int64_t trim_pause_ns;
    bool is_trim_put_off; // by more than one period
};

#define TL_CONTEXT_DEFAULTS                                                                                            \
    .wake_fd = -1, .repeats_due_ns = TL_NEVER,                                                                         \
    .schedule = {.call_at_ns = TL_NEVER, .retry_ns = TL_NEVER, .watched_fd = -1},                                      \
    .live.lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER

// Frees all but its ports and its pool, and releases no frames. A node's own context is never closed.
void tl_context_close(struct tl_context *ctx);

// The ID of the task that this thread last worked for.
extern _Thread_local uint64_t tl_current_task;

// From the last bag that this thread read outside any call, as a manual node's threads do.
extern _Thread_local struct tl_span tl_thread_span;

// These two need the lock. NULL for a task that has ended.
static inline struct tl_task *tl_context_task(const struct tl_context *ctx, uint64_t id)
{
    struct tl_task *task = id && ctx->tasks.items ? &ctx->tasks.items[id % TL_MAX_TASKS] : NULL;
    return task && task->id == id ? task : NULL;
}

// The call or background work that this thread is in, or NULL.
static inline struct tl_process_call *tl_context_call(struct tl_context *ctx)
{
    if (pthread_equal(pthread_self(), ctx->main_thread) && ctx->call.is_running)
        return &ctx->call;
    struct tl_task *task = ctx->tasks.items ? tl_context_task(ctx, tl_current_task) : NULL;
    return task ? &task->call : NULL;
}

static inline struct tl_context *tl_frame_context(const struct tl_frame *frame)
{
    return TL_CONTAINER(frame->holder, struct tl_context, holder);
}

// Raises the order and wakes the loop. TL_ORDER_WAIT only wakes it.
void tl_context_order(struct tl_context *ctx, enum tl_order order);
// Sets `is_alerted`, and wakes the loop.
void tl_context_alert(struct tl_context *ctx);
// The stamp for a write or a frame that was given none. With the lock held.
int64_t tl_context_default_time(struct tl_context *ctx, int64_t now_ns);
// Why tl_context_lock failed. Returns -1.
int tl_context_fail_locked_out(const struct tl_context *ctx, struct tl_error *err);
// `doing` would pass the limit on frames held. Returns -1.
int tl_fail_frame_limit(struct tl_error *err, const char *doing);
// Shows `err` in the graph.
void tl_context_note_exception(struct tl_context *ctx, const struct tl_error *err);
// Sets `trim_due_ns`, after memory was taken that may later be spare. With the lock held.
void tl_context_plan_trim(struct tl_context *ctx);
