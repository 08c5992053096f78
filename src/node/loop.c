// The loop that every node runs, whatever its language: when each hook is called, and how the node sleeps between.
#include "node/loop.h"

#include <poll.h>
#include <unistd.h>

#include "node/capture.h"
#include "node/config.h"
#include "node/control.h"
#include "node/input.h"
#include "node/live_config.h"
#include "node/log.h"
#include "node/priority.h"
#include "node/replicas/replica.h"
#include "node/task.h"

#define FIRST_RETRY_NS (10 * TL_MILLISECOND)
#define LONGEST_RETRY_NS TL_SECOND
#define RETRIES_WHILE_DRAINING 3
#define BRIEF_CALL_NS (2 * TL_MICROSECOND)
#define GATHER_NS (8 * TL_MICROSECOND)
// A manual node that reads nothing for this long has stopped reading.
#define DRAIN_TIMEOUT_NS (500 * TL_MILLISECOND)

void tl_set_interval(struct tl_context *ctx, int64_t interval_ns)
{
    ctx->schedule.interval_ns = TL_MAX(interval_ns, 0);
}

void tl_call_at(struct tl_context *ctx, int64_t time_ns)
{
    ctx->schedule.call_at_ns = time_ns;
}

void tl_watch_fd(struct tl_context *ctx, int fd)
{
    ctx->schedule.watched_fd = fd;
}

void tl_on_wait(struct tl_context *ctx, void (*callback)(void))
{
    ctx->schedule.before_waiting = callback;
}

static void announce_wait(const struct tl_context *ctx)
{
    if (ctx->schedule.before_waiting)
        ctx->schedule.before_waiting();
}

// Returns whether the watched descriptor is readable.
static bool sleep_until(struct tl_context *ctx, int64_t deadline_ns, int watched_fd)
{
    announce_wait(ctx);
    int64_t left = deadline_ns == TL_NEVER ? 0 : deadline_ns - tl_now_ns();
    struct timespec timeout = {TL_MAX(left, 0) / TL_SECOND, TL_MAX(left, 0) % TL_SECOND};
    struct pollfd fds[] = {{ctx->wake_fd, POLLIN, 0}, {ctx->control.fd, POLLIN, 0}, {watched_fd, POLLIN, 0}};
    if (ppoll(fds, TL_LENGTH(fds), deadline_ns == TL_NEVER ? NULL : &timeout, NULL) <= 0)
        return false;
    ctx->schedule.was_signalled = fds[0].revents;
    if (fds[1].revents) {
        pthread_mutex_lock(&ctx->lock);
        tl_control_receive(ctx);
        pthread_mutex_unlock(&ctx->lock);
    }
    return fds[2].revents;
}

// Done before the next sleep rather than on waking, which keeps a system call out of each bag's latency. Whoever
// calls this must then look for work once more.
static void clear_eventfd(struct tl_context *ctx)
{
    eventfd_t count = 0;
    if (ctx->schedule.was_signalled)
        eventfd_read(ctx->wake_fd, &count);
    ctx->schedule.was_signalled = false;
}

// False when the node is to end instead.
static bool await_order(struct tl_context *ctx, enum tl_order order)
{
    for (clear_eventfd(ctx); atomic_load(&ctx->order) < order; clear_eventfd(ctx))
        sleep_until(ctx, TL_NEVER, -1);
    // A node that is told to drain before it has started may have bags queued all the same.
    return atomic_load(&ctx->order) == order || (atomic_load(&ctx->order) < TL_ORDER_STOP && order == TL_ORDER_GO);
}

// A call that read nothing is followed by another when the next bag comes. But a lossless writer may be waiting for
// this very node, or have sent its last bag, and then none will.
static void plan_retry(struct tl_context *ctx, struct tl_input_status now)
{
    struct tl_schedule *schedule = &ctx->schedule;
    if (ctx->call.read_a_bag || !(now.blocks_a_writer || (ctx->call.failed && now.has_lossless_bags))) {
        schedule->retry_ns = TL_NEVER;
        schedule->retry_pause_ns = 0;
    } else if (schedule->retry_ns == TL_NEVER) {
        schedule->retry_pause_ns = TL_MIN(TL_MAX(2 * schedule->retry_pause_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
        schedule->retry_ns = tl_now_ns() + schedule->retry_pause_ns;
    }
}

// Not while the last call left its bags unread and nothing has come since: that would spin.
bool tl_loop_are_bags_due(struct tl_context *ctx)
{
    if (ctx->is_replica)
        tl_replica_report(ctx);
    if (ctx->call.left_bags) {
        ctx->schedule.retry_pause_ns = 0;
        return true;
    }
    // Each call that has begun and not yet read has a bag coming to it.
    uint64_t claimed = ctx->tasks.concurrency ? tl_tasks_look(ctx) : 0;
    struct tl_input_status now = tl_inputs_status(ctx);
    bool has_cause = now.arrivals != ctx->schedule.arrivals_seen || ctx->call.read_a_bag || ctx->schedule.owes_a_call;
    bool is_due = has_cause && now.queued > claimed;
    ctx->schedule.owes_a_call = has_cause && now.queued && !is_due;
    ctx->schedule.arrivals_seen = now.arrivals;
    if (ctx->is_replica && now.queued && !has_cause) {
        tl_replica_pass_over(ctx);
        now = (struct tl_input_status){0};
    }
    plan_retry(ctx, claimed ? (struct tl_input_status){0} : now);
    return is_due || (tl_load(&ctx->awaits_ends, relaxed) && tl_inputs_take_end(ctx));
}

static bool is_called_away(const struct tl_context *ctx)
{
    return atomic_load(&ctx->order) > TL_ORDER_GO || atomic_load(&ctx->is_alerted);
}

static bool has_news(void *argument)
{
    struct tl_context *ctx = argument;
    struct tl_input_status now = tl_inputs_status(ctx);
    return (now.queued && now.arrivals != ctx->schedule.arrivals_seen) || is_called_away(ctx);
}

static int64_t next_call_ns(const struct tl_context *ctx)
{
    const struct tl_schedule *schedule = &ctx->schedule;
    if (!ctx->class->process)
        return TL_NEVER;

    bool ticks = schedule->execution == TL_CONTINUOUS || (schedule->execution == TL_REACTIVE && schedule->interval_ns);
    int64_t planned_ns = schedule->call_at_ns == TL_NEVER && ticks ? schedule->tick_ns : schedule->call_at_ns;
    return TL_MIN(planned_ns, schedule->retry_ns);
}

// Batching: a reader that polls the head takes its cache line from the writer for every bag. So at rates where no one
// would notice the delay, it lets a few bags gather. Request and reply, one bag at a time, is never delayed.
static void let_bags_gather(struct tl_context *ctx)
{
    struct tl_schedule *schedule = &ctx->schedule;
    uint64_t calls = tl_load(&ctx->page->process_calls, relaxed), run = calls - schedule->calls_at_wait;
    bool is_stream = run > 1 && (uint64_t)(ctx->call.ended_ns - schedule->waited_ns) / run < BRIEF_CALL_NS;
    schedule->calls_at_wait = calls;
    schedule->waited_ns = ctx->call.ended_ns;
    if (is_stream && tl_spinner_will_spin(&schedule->spinner))
        tl_spin_for(GATHER_NS);
}

// Returns whether the watched descriptor is readable.
static bool wait_for_work(struct tl_context *ctx, bool wants_bags)
{
    struct tl_schedule *schedule = &ctx->schedule;
    announce_wait(ctx);
    if (wants_bags)
        let_bags_gather(ctx);
    if (wants_bags && tl_spin(&schedule->spinner, has_news, ctx))
        return false;

    int64_t began = tl_now_ns(), call_ns = next_call_ns(ctx);
    clear_eventfd(ctx);
    int64_t upkeep_ns = TL_MIN(atomic_load(&ctx->repeats_due_ns), atomic_load(&ctx->trim_due_ns));
    // Writers wake only a node that says it sleeps, so one that runs by the clock costs them nothing.
    if (wants_bags)
        tl_sleep_begin(&ctx->page->sleeps);
    bool has_work = wants_bags ? has_news(ctx) : is_called_away(ctx);
    bool is_readable = !has_work && sleep_until(ctx, TL_MIN(call_ns, upkeep_ns), schedule->watched_fd);
    if (wants_bags)
        tl_sleep_end(&ctx->page->sleeps);
    tl_spinner_slept(&schedule->spinner, tl_now_ns() - began);
    return is_readable;
}

// Until one of the `calls` that overlap has ended, the loop is alerted, or the order is no longer `order`.
static void wait_for_tasks(struct tl_context *ctx, unsigned calls, enum tl_order order)
{
    clear_eventfd(ctx);
    if (atomic_load(&ctx->tasks.calls) == calls && atomic_load(&ctx->order) == order && !atomic_load(&ctx->is_alerted))
        sleep_until(ctx, order == TL_ORDER_GO ? atomic_load(&ctx->repeats_due_ns) : TL_NEVER, -1);
}

void tl_loop_sleep(struct tl_context *ctx, enum tl_order order, uint64_t arrivals)
{
    clear_eventfd(ctx);
    tl_sleep_begin(&ctx->page->sleeps);
    if (tl_inputs_status(ctx).arrivals == arrivals && atomic_load(&ctx->order) == order &&
        !atomic_load(&ctx->is_alerted))
        sleep_until(ctx, TL_NEVER, -1);
    tl_sleep_end(&ctx->page->sleeps);
}

static inline void schedule_tick(struct tl_context *ctx, int64_t began, int64_t ended)
{
    struct tl_schedule *schedule = &ctx->schedule;
    if (schedule->execution != TL_CONTINUOUS || !schedule->interval_ns) {
        schedule->tick_ns = ended + schedule->interval_ns;
    } else if (schedule->tick_ns <= began) { // on the same grid, past the ticks that were missed
        int64_t missed = (ended - schedule->tick_ns) / schedule->interval_ns;
        schedule->tick_ns += (missed + 1) * schedule->interval_ns;
        if (missed)
            tl_bump(&ctx->page->missed_ticks, (uint64_t)missed);
    }
}

static inline int run_hook(struct tl_context *ctx, tl_hook hook, struct tl_error *err)
{
    err->message[0] = '\0';
    err->trace = NULL;
    int result = hook ? hook(ctx, ctx->self, err) : 0;
    // The child of a fork that returns from a hook would be a second copy of the node.
    if (ctx->is_forked)
        _exit(result < 0);
    if (result < 0 && !err->message[0])
        tl_fail(err, "a hook failed and gave no reason");
    return result;
}

// The hook only hands the call to another thread. task.c times and counts it.
static int64_t begin_overlapping_call(struct tl_context *ctx, int64_t began)
{
    struct tl_error err;
    if (run_hook(ctx, ctx->class->process, &err) < 0)
        tl_report_failure(ctx, &err);
    schedule_tick(ctx, began, began);
    return tl_now_ns();
}

int64_t tl_loop_call_process(struct tl_context *ctx, int64_t began)
{
    struct tl_node_page *page = ctx->page;
    struct tl_process_call *call = &ctx->call;
    if (ctx->schedule.call_at_ns <= began)
        ctx->schedule.call_at_ns = TL_NEVER;
    ctx->schedule.retry_ns = TL_NEVER;
    call->read_a_bag = call->left_bags = false;
    if (ctx->tasks.concurrency)
        return begin_overlapping_call(ctx, began);
    call->is_running = true;
    // Where calls are this brief, the clock is a fifth of their cost. So a call's start times its first read.
    call->first_read_ns = call->was_brief ? began : 0;
    if (TL_OBSERVES)
        call->span = (struct tl_span){began, began};
    if (ctx->captures)
        tl_capture_begin(ctx);
    tl_store(&page->call_started_ns, began, relaxed);

    struct tl_error err;
    int result = run_hook(ctx, ctx->class->process, &err);

    int64_t ended = tl_now_ns();
    tl_histogram_add(&page->process_time, ended, ended - tl_load(&page->call_started_ns, relaxed));
    tl_store(&page->call_started_ns, 0, relaxed);
    tl_bump(&page->process_calls, 1);
    call->is_running = false;
    call->ended_ns = ended;
    call->was_brief = call->read_a_bag && ended - began < BRIEF_CALL_NS;
    call->failed = result < 0;
    if ((call->read.count || call->made.count || call->failed) && tl_context_lock(ctx)) {
        if (call->failed && ctx->captures)
            tl_capture_keep(ctx, call, &err);
        tl_holds_clear(&call->read);
        tl_holds_clear(&call->made);
        tl_context_unlock(ctx);
    }
    if (result < 0)
        tl_report_failure(ctx, &err);
    schedule_tick(ctx, began, ended);
    return ended;
}

// Gives back the memory that a burst left behind, also when the node has gone quiet since.
static void trim(struct tl_context *ctx)
{
    if (!tl_context_lock(ctx))
        return;
    bool has_excess = false;
    size_t kept_for_taps = 0;
    for (size_t i = 0; i < ctx->output_count; i++) {
        struct tl_writer *writer = &ctx->outputs[i].writer;
        tl_writer_trim(writer);
        has_excess |= tl_writer_has_excess(writer);
        kept_for_taps += writer->holds.count;
    }
    if (ctx->captures)
        tl_capture_trim(ctx);
    has_excess |= tl_holder_trim(&ctx->holder, tl_now_ns()) > kept_for_taps;
    // No one says when a reader lets go. Looking ever more rarely costs an idle node next to nothing.
    atomic_store(&ctx->trim_due_ns, has_excess ? tl_now_ns() + ctx->trim_pause_ns : TL_NEVER);
    ctx->is_trim_put_off = ctx->trim_pause_ns > TL_TRIM_PERIOD_NS;
    ctx->trim_pause_ns *= 2;
    tl_context_unlock(ctx);
}

static void process_until_ordered(struct tl_context *ctx)
{
    struct tl_schedule *schedule = &ctx->schedule;
    bool wants_bags = schedule->execution == TL_REACTIVE && ctx->class->process, is_readable = false;
    int64_t now = tl_now_ns();
    schedule->tick_ns = now + (wants_bags ? schedule->interval_ns : 0);
    while (!tl_is_ending(ctx)) {
        if (now >= atomic_load(&ctx->repeats_due_ns))
            tl_log_repeats(ctx);
        if (now >= atomic_load(&ctx->trim_due_ns))
            trim(ctx);
        if (tl_tasks_are_at_limit(ctx)) {
            atomic_store(&ctx->is_alerted, false);
            wait_for_tasks(ctx, ctx->tasks.concurrency, TL_ORDER_GO);
            atomic_store(&ctx->is_alerted, true); // for when there is room: a new config waits for that too
            now = tl_now_ns();
        } else if (tl_load(&ctx->is_alerted, relaxed) && atomic_exchange(&ctx->is_alerted, false)) {
            tl_live_config_serve(ctx);
            now = tl_now_ns();
        } else if ((wants_bags && tl_loop_are_bags_due(ctx)) || is_readable || now >= next_call_ns(ctx)) {
            now = tl_loop_call_process(ctx, now);
            is_readable = false;
        } else {
            is_readable = wait_for_work(ctx, wants_bags);
            now = tl_now_ns();
        }
    }
}

// A manual node's own threads do the reading.
static void wait_until_read_out(struct tl_context *ctx)
{
    int64_t give_up_ns = 0;
    for (uint64_t queued, before = 0;
         (queued = tl_inputs_status(ctx).queued) && tl_control_order(ctx) == TL_ORDER_DRAIN; before = queued) {
        if (queued != before)
            give_up_ns = tl_now_ns() + DRAIN_TIMEOUT_NS;
        else if (tl_now_ns() > give_up_ns)
            return;
        clear_eventfd(ctx);
        sleep_until(ctx, tl_now_ns() + FIRST_RETRY_NS, -1);
    }
}

static void drain(struct tl_context *ctx)
{
    if (ctx->schedule.execution == TL_MANUAL) {
        wait_until_read_out(ctx);
        return;
    }
    for (int retries = 0; ctx->class->process;) {
        unsigned calls = atomic_load(&ctx->tasks.calls);
        atomic_store(&ctx->is_alerted, false);
        bool is_due = !tl_tasks_are_at_limit(ctx) && tl_loop_are_bags_due(ctx);
        retries = ctx->call.read_a_bag ? 0 : retries;
        is_due = is_due ||
                 (!calls && ctx->call.failed && tl_inputs_status(ctx).queued && retries++ < RETRIES_WHILE_DRAINING);
        // An order to stop that came during a call must not cost one more call.
        if ((!is_due && !calls) || tl_control_order(ctx) != TL_ORDER_DRAIN)
            return;
        if (is_due)
            tl_loop_call_process(ctx, tl_now_ns());
        else
            wait_for_tasks(ctx, calls, TL_ORDER_DRAIN);
    }
}

void tl_loop_tell(struct tl_context *ctx, const char *op)
{
    if (!tl_context_lock(ctx))
        return;
    if (!atomic_load(&ctx->has_failed))
        tl_control_send(ctx, json_pack("{ssso*}", "op", op, "live", tl_live_config_describe(ctx)));
    tl_context_unlock(ctx);
}

// `setup` and `start`, whose failure ends the node.
static bool begin_with(struct tl_context *ctx, tl_hook hook)
{
    struct tl_error err;
    if (run_hook(ctx, hook, &err) == 0)
        return true;
    tl_abort(ctx, &err);
    return false;
}

static bool start(struct tl_context *ctx)
{
    tl_raise_priority(ctx);
    tl_store(&ctx->page->is_in_start, true, relaxed);
    bool has_started = begin_with(ctx, ctx->class->start);
    tl_store(&ctx->page->is_in_start, false, relaxed);
    return has_started;
}

static void end_with(struct tl_context *ctx, tl_hook hook)
{
    struct tl_error err;
    if (run_hook(ctx, hook, &err) < 0)
        tl_report_failure(ctx, &err);
}

static int load_config(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)self;
    return !ctx->class->config || (ctx->config = tl_config_parse(ctx->class->config, ctx->config_text, err)) ? 0 : -1;
}

int tl_loop_run(struct tl_context *ctx)
{
    if (await_order(ctx, TL_ORDER_SET_UP) && begin_with(ctx, load_config) && begin_with(ctx, ctx->class->setup)) {
        tl_loop_tell(ctx, "ready");
        if (await_order(ctx, TL_ORDER_GO) && start(ctx)) {
            process_until_ordered(ctx);
            drain(ctx);
            end_with(ctx, ctx->class->stop);
            // The call that an order to stop came in has ended by now, so its bag is not lost.
            if (ctx->is_replica && !atomic_load(&ctx->has_failed))
                tl_replica_report(ctx);
        }
        end_with(ctx, ctx->class->teardown);
    }
    tl_log_repeats(ctx);
    tl_loop_tell(ctx, "finished");
    return atomic_load(&ctx->has_failed);
}
