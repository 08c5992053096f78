// Tasks: calls of `process` that overlap, and background work. Each runs on other threads than the loop's, and has what
// a plain call has: the stamp of the last bag that it read, and its frames. sdk.h has the functions that make them.
#pragma once

#include "node/context.h"

// These need the lock.

// After a task has tried to read a bag, and after it has made a frame.
void tl_task_note_read(struct tl_context *ctx, struct tl_process_call *call, bool has_found);
void tl_task_trim(struct tl_process_call *call);
// Around a wait for a lossless reader. It holds up the thread that all calls share, so it counts towards none of them.
void tl_tasks_begin_wait(struct tl_context *ctx);
void tl_tasks_end_wait(struct tl_context *ctx, int64_t waited_ns);

// Passes on to the loop's own call what the overlapping ones did. Returns how many of them have yet to try to read.
uint64_t tl_tasks_look(struct tl_context *ctx);

static inline bool tl_tasks_are_at_limit(const struct tl_context *ctx)
{
    return ctx->tasks.concurrency && atomic_load(&ctx->tasks.calls) >= ctx->tasks.concurrency;
}

// Once no thread uses them.
void tl_tasks_free(struct tl_context *ctx);
