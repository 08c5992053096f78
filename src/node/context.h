// A running node, as the files of this folder see it.
#pragma once

#include <pthread.h>
#include <sys/uio.h>

#include <tatolab/tatolab.h>

#include "base/text.h"
#include "node/sdk.h"
#include "shm/node_page.h"
#include "shm/reader.h"
#include "shm/writer.h"
#include "wire/channel.h"

#define TL_NEVER INT64_MAX

// A link into this node.
struct tl_source {
    struct tl_source *next;
    int64_t link;
    const char *address;
    struct tl_ring ring;
    struct tl_reader reader;
    bool is_cut;
    uint64_t sent;    // once it is cut and read out, and its ring unmapped
    uint64_t dropped; // as of the last bag read
};

struct tl_input {
    struct tl_context *ctx;
    char name[TL_NAME_SIZE];
    size_t link_count;
    struct tl_source *sources;
    struct tl_holds read_outside_calls; // frames
    size_t last_counted;                // by tl_input_queued
    bool has_pieces;                    // see tl_input_note_piece
};

// A link out of this node.
struct tl_destination {
    struct tl_writer_link writer_link;
    int64_t link;
    const struct tl_node_page *reader_page;
    unsigned users; // the output, and each thread that waits for it
};

struct tl_output {
    struct tl_context *ctx;
    char name[TL_NAME_SIZE];
    bool is_linked;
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
    bool bell_rang;
    void (*before_waiting)(void); // see tl_on_wait
    struct tl_spinner spinner;
};

// The `process` call under way, or the last one. The main thread's alone.
struct tl_call {
    bool is_running;
    bool read_a_bag;
    bool left_bags; // its last read saw more queued
    bool failed;
    int64_t last_timestamp_ns;
    int64_t first_read_ns; // see call_process
    int64_t ended_ns;
    bool was_brief;
    struct tl_holds read; // frames, valid until it returns
    struct tl_holds made;
};

struct tl_context {
    // Fixed before any hook runs.
    const struct tl_node_class *class;
    void *self;
    pthread_t main_thread;
    char runtime_id[TL_ID_SIZE], node_id[TL_ID_SIZE], name[TL_NAME_SIZE];
    const char *linked_ports; // in a check
    int64_t stream_began_ns;
    char *config_text;
    json_t *config;
    struct tl_input *inputs;
    struct tl_output *outputs;
    size_t input_count, output_count;
    struct tl_node_page *page; // NULL in a check
    int bell;
    struct tl_pool pool;
    // In a harness, takes the parts of each packet in place of the log socket. False when the record is lost.
    bool (*keep_record)(struct tl_context *ctx, const struct iovec *parts, size_t count);

    bool is_forked;
    bool is_unpaced;
    _Atomic enum tl_order order;
    _Atomic bool has_failed;
    _Atomic int64_t log_patient_from_ns;
    _Atomic int64_t repeats_due_ns;
    _Atomic int64_t trim_due_ns;
    struct tl_schedule schedule;
    struct tl_call call;

    // Guards the rest, and all that the ports point to. It is never held while waiting or in a hook.
    pthread_mutex_t lock;
    struct tl_channel control;
    _Atomic uint32_t mail_taken; // may be read without it
    json_t *addresses;           // every source's, kept for good since bags point at them
    struct tl_holder holder;
    uint64_t bags_held; // numbers the groups in the holds
    struct tl_repeat *repeats;
    int64_t trim_pause_ns;
    bool is_trim_put_off; // by more than one period
};

// mail.c

// Handles every control message that has arrived. With the lock held.
void tl_mail_take(struct tl_context *ctx);
// Tells the runtime. Takes `body`. With the lock held.
void tl_mail_send(struct tl_context *ctx, json_t *body);

static inline bool tl_context_has_mail(const struct tl_context *ctx)
{
    return ctx->page && tl_load(&ctx->page->mail, relaxed) != tl_load(&ctx->mail_taken, relaxed);
}

// Takes the lock, and any mail: so links come and go even while a hook runs for long. False in the child of a fork,
// which must leave shared memory alone, and in a check.
static inline bool tl_context_lock(struct tl_context *ctx)
{
    if (ctx->is_forked || !ctx->page)
        return false;
    pthread_mutex_lock(&ctx->lock);
    if (tl_context_has_mail(ctx))
        tl_mail_take(ctx);
    return true;
}

static inline void tl_context_unlock(struct tl_context *ctx)
{
    tl_store(&ctx->page->frames_held, ctx->holder.count, relaxed);
    pthread_mutex_unlock(&ctx->lock);
}

static inline bool tl_context_in_call(const struct tl_context *ctx)
{
    return pthread_equal(pthread_self(), ctx->main_thread) && ctx->call.is_running;
}

// context.c

// Raises the order and wakes the loop.
void tl_context_order(struct tl_context *ctx, enum tl_order order);
// The stamp for a write or a frame that was given none.
int64_t tl_context_default_time(const struct tl_context *ctx, int64_t now_ns);
// Why tl_context_lock failed. Returns -1.
int tl_context_fail_locked_out(const struct tl_context *ctx, struct tl_error *err);
// Shows `err` in the graph.
void tl_context_note_exception(struct tl_context *ctx, const struct tl_error *err);

// config.c

// Parses `text` against the class's fields, and fills in the defaults.
int tl_config_check_fields(const struct tl_config_field *fields, struct tl_error *err);
int tl_config_load(struct tl_context *ctx, const char *text, struct tl_error *err);
json_t *tl_config_describe(const struct tl_config_field *fields);

// describe.c

json_t *tl_describe(const struct tl_node_class *const *classes, struct tl_error *err);

// input.c. With the lock held.

struct tl_survey {
    uint64_t arrivals; // changes whenever a bag arrives on any link
    uint64_t queued;
    bool has_lossless_bags, holds_a_writer;
};

struct tl_survey tl_inputs_survey(struct tl_context *ctx);
int tl_input_add_source(struct tl_input *input, int64_t link, const struct tl_wiring *wiring, const char *address,
                        int page_fd, int ring_fd, struct tl_error *err);
void tl_input_cut_source(struct tl_input *input, int64_t link);
void tl_input_remove_source(struct tl_input *input, int64_t link);

// output.c. With the lock held.

int tl_output_add_reader(struct tl_output *output, int64_t link, const struct tl_wiring *wiring, int page_fd,
                         int reader_page_fd, int *bell_fd, struct tl_error *err);
void tl_output_remove_reader(struct tl_output *output, int64_t link);

// frame.c

// Returns -1.
int tl_fail_holding_too_much(struct tl_error *err, const char *doing);

// log.c

// As tl_log_write. `from_library` marks words that are not the node's own.
void tl_log_send(struct tl_context *ctx, const struct tl_log_entry *entry, bool from_library);

// repeats.c. Without the lock.

// Logs an error the first time that `identity` is seen, and from then on only counts it.
void tl_log_once(struct tl_context *ctx, const char *identity, const struct tl_error *err, bool from_library);
// Logs the counts. Due at `repeats_due_ns`.
void tl_log_repeats(struct tl_context *ctx);

// trim.c

// After memory was taken that may later be spare. With the lock held.
void tl_trim_plan(struct tl_context *ctx);
// Due at `trim_due_ns`. Without the lock.
void tl_trim(struct tl_context *ctx);

// loop.c

// Runs the hooks, from `setup` to `teardown`. Returns the exit status.
int tl_loop_run(struct tl_context *ctx);
// Two of its steps, for a harness.
bool tl_loop_are_bags_due(struct tl_context *ctx);
void tl_loop_call_process(struct tl_context *ctx);
