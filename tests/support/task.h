// Runs a function beside the test. ThreadSanitizer sees only threads; only processes show that memory is shared.
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <sys/types.h>

enum task_kind {
    AS_THREAD,
    AS_PROCESS
};

struct task {
    void (*run)(void *);
    void *argument;
    pthread_t thread;
    pid_t pid;
};

// `task` stays where it is until it has ended.
void task_start(struct task *task, enum task_kind kind, void (*run)(void *), void *argument);
// Waits for the task. Returns the signal that ended it, or 0.
int task_wait(struct task *task);
// Waits for a task that has to end well.
void task_join(struct task *task);

// Lets the others run.
void nap(void);

// Zeroed memory that forked tasks share.
void *shared_new(size_t size);
void shared_free(void *memory, size_t size);
