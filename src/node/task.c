#include "node/task.h"

#include "node/capture.h"
#include "node/control.h"
#include "node/log.h"

// Background work may go on for ever, so it keeps the frames of only its latest bags.
#define BAGS_KEPT_IN_BACKGROUND 4

void tl_set_concurrency(struct tl_context *ctx, unsigned concurrency)
{
    ctx->tasks.concurrency = concurrency;
}

void tl_task_enter(uint64_t task)
{
    tl_current_task = task;
}

bool tl_is_in_process(struct tl_context *ctx)
{
    return pthread_equal(pthread_self(), ctx->main_thread) && ctx->call.is_running;
}

// `timeout_s`, `graph` and a stop all look at the call that has run for longest.
static void show_oldest_call(struct tl_context *ctx)
{
    const struct tl_task *oldest = NULL;
    for (const struct tl_task *task = ctx->tasks.items; task < ctx->tasks.items + ctx->tasks.used; task++)
        if (task->id && !task->call.is_background && (!oldest || task->began_ns < oldest->began_ns))
            oldest = task;
    if (oldest && ctx->captures)
        tl_capture_show(ctx, &oldest->call);
    tl_store(&ctx->page->call_started_ns, ctx->tasks.blocked_writers || !oldest ? 0 : oldest->began_ns, relaxed);
}

static void inherit_frames(struct tl_context *ctx, struct tl_task *task, const struct tl_holds *holds, size_t most)
{
    for (size_t i = 0; i < TL_MIN(holds->count, most); i++)
        tl_holds_add(&task->inherited, 0, tl_holder_hold(&ctx->holder, tl_holds_at(holds, i)->surface, NULL));
}

static void inherit(struct tl_context *ctx, struct tl_task *task, const struct tl_process_call *parent)
{
    task->call.read_a_bag = parent->read_a_bag;
    task->call.last_timestamp_ns = parent->last_timestamp_ns;
    if (parent->read_a_bag)
        task->call.span = parent->span;
    inherit_frames(ctx, task, &parent->read, SIZE_MAX);
    inherit_frames(ctx, task, &parent->made, SIZE_MAX);
    // Only the latest, or work that spawns its own successor would keep every frame that its line has seen.
    if (parent != &ctx->call)
        inherit_frames(ctx, task, &TL_CONTAINER(parent, const struct tl_task, call)->inherited, TL_BAG_MAX_FRAMES);
}

static uint64_t begin(struct tl_context *ctx, bool is_call, struct tl_error *err)
{
    static _Atomic uint64_t serial;
    struct tl_tasks *tasks = &ctx->tasks;
    if (!tasks->items && !(tasks->items = calloc(TL_MAX_TASKS, sizeof *tasks->items))) {
        tl_fail_errno(err, "cannot begin a task");
        return 0;
    }
    // Background work leaves room for the calls.
    if (!is_call && tasks->in_background == TL_MAX_TASKS - TL_MAX_CONCURRENCY) {
        tl_fail(err, "cannot spawn more: %d background tasks are unfinished, which is the limit",
                TL_MAX_TASKS - TL_MAX_CONCURRENCY);
        return 0;
    }
    size_t slot = 0;
    while (tasks->items[slot].id)
        slot++;
    tasks->used = TL_MAX(tasks->used, slot + 1);

    const struct tl_process_call *parent = tl_context_call(ctx);
    struct tl_task *task = &tasks->items[slot];
    *task = (struct tl_task){.id = ++serial * TL_MAX_TASKS + slot, .began_ns = tl_now_ns()};
    task->call.is_background = !is_call;
    task->call.span = (struct tl_span){task->began_ns, task->began_ns};
    if (is_call) {
        tasks->calls++;
        tasks->unread_calls++;
        show_oldest_call(ctx);
    } else {
        tasks->in_background++;
        if (parent)
            inherit(ctx, task, parent);
    }
    tl_store(&ctx->page->tasks, tasks->calls + tasks->in_background, relaxed);
    return task->id;
}

uint64_t tl_task_begin(struct tl_context *ctx, bool is_call, struct tl_error *err)
{
    if (!tl_context_lock(ctx)) {
        tl_context_fail_locked_out(ctx, err);
        return 0;
    }
    uint64_t id = begin(ctx, is_call, err);
    tl_context_unlock(ctx);
    return id;
}

static void release(struct tl_task *task)
{
    struct tl_holds *lists[] = {&task->call.read, &task->call.made, &task->inherited};
    for (size_t i = 0; i < TL_LENGTH(lists); i++) {
        tl_holds_clear(lists[i]);
        tl_holds_free(lists[i]);
    }
    tl_buffer_free(&task->call.captured);
    task->id = 0;
}

static void end_call(struct tl_context *ctx, const struct tl_task *task, bool has_failed)
{
    int64_t now = tl_now_ns();
    tl_histogram_add(&ctx->page->process_time, now, now - task->began_ns);
    tl_bump(&ctx->page->process_calls, 1);
    ctx->tasks.unread_calls -= !task->call.has_tried_to_read;
    ctx->tasks.has_failed = has_failed;
    show_oldest_call(ctx);
    ctx->tasks.calls--;
    tl_context_alert(ctx);
}

void tl_task_end(struct tl_context *ctx, uint64_t id, const struct tl_error *failure)
{
    // First, so that a node does not finish between a task's end and its exception.
    if (failure)
        tl_report_failure(ctx, failure);
    if (!tl_context_lock(ctx))
        return;
    struct tl_task *task = tl_context_task(ctx, id);
    if (task) {
        if (failure && ctx->captures && !task->call.is_background)
            tl_capture_keep(ctx, &task->call, failure);
        ctx->shown_call = ctx->shown_call == &task->call ? NULL : ctx->shown_call;
        release(task);
        if (task->call.is_background)
            ctx->tasks.in_background--;
        else
            end_call(ctx, task, failure);
        tl_store(&ctx->page->tasks, ctx->tasks.calls + ctx->tasks.in_background, relaxed);
    }
    tl_context_unlock(ctx);
}

void tl_task_trim(struct tl_process_call *call)
{
    while (call->is_background && call->read.bags > BAGS_KEPT_IN_BACKGROUND)
        tl_holds_pop(&call->read);
    while (call->is_background && call->made.bags > BAGS_KEPT_IN_BACKGROUND)
        tl_holds_pop(&call->made);
}

void tl_task_note_read(struct tl_context *ctx, struct tl_process_call *call, bool has_found)
{
    tl_task_trim(call);
    if (call->is_background)
        return;
    ctx->tasks.unread_calls -= !call->has_tried_to_read;
    ctx->tasks.has_read |= has_found;
    if (call == ctx->shown_call)
        tl_capture_show(ctx, call);
    if (has_found || !call->has_tried_to_read)
        tl_context_alert(ctx);
    call->has_tried_to_read = true;
}

void tl_tasks_begin_wait(struct tl_context *ctx)
{
    ctx->tasks.blocked_writers++;
    show_oldest_call(ctx);
}

void tl_tasks_end_wait(struct tl_context *ctx, int64_t waited_ns)
{
    ctx->tasks.blocked_writers--;
    int64_t now = tl_now_ns();
    for (struct tl_task *task = ctx->tasks.items; task < ctx->tasks.items + ctx->tasks.used; task++)
        task->began_ns = TL_MIN(task->began_ns + waited_ns, now);
    show_oldest_call(ctx);
}

uint64_t tl_tasks_look(struct tl_context *ctx)
{
    if (!tl_context_lock(ctx))
        return 0;
    ctx->call.read_a_bag |= ctx->tasks.has_read;
    ctx->call.failed = ctx->tasks.has_failed;
    ctx->tasks.has_read = false;
    uint64_t unread = ctx->tasks.unread_calls;
    tl_context_unlock(ctx);
    return unread;
}

void tl_tasks_free(struct tl_context *ctx)
{
    for (size_t i = 0; i < ctx->tasks.used; i++)
        if (ctx->tasks.items[i].id)
            release(&ctx->tasks.items[i]);
    free(ctx->tasks.items);
}
