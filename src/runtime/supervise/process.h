// A child of the runtime, a node or a loader: what it says, and its end.
#pragma once

#include "base/secrets.h"
#include "runtime/control/peer.h"
#include "runtime/inspect/usage.h"
#include "runtime/log/printed.h"
#include "runtime/supervise/python_crash.h"
#include "runtime/supervise/spawn.h"

// Added to `on_line`'s `fd` for a state of a progress bar.
#define TL_LINE_IS_PROGRESS 0x100

struct tl_process_hooks {
    void (*on_message)(void *owner, const json_t *body);
    // A line of stdout or stderr, without its line break.
    void (*on_line)(void *owner, int fd, const char *text, size_t size);
    // From its log socket. Optional.
    void (*on_packet)(void *owner, const void *data, size_t size);
    // After all of the above. Its group has been killed, and the process is freed when this returns.
    void (*on_exit)(void *owner, const char *how);
    // What a long line must not be split in. Optional.
    const struct tl_secrets *(*secrets)(const void *owner);
};

struct tl_process {
    struct tl_process *next;
    pid_t pid;
    struct tl_peer control;
    const struct tl_process_hooks *hooks;
    void *owner;

    struct tl_process_pipe {
        struct tl_process *process;
        int number; // in the child
        int fd;
        struct tl_watch *watch;
        struct tl_printed printed;
    } pipes[3]; // stdout, stderr and the log socket
    int lifeline[2];
    char last_stderr[512]; // its latest line
    int64_t last_stderr_ns;
    struct tl_python_crash crash;
    struct tl_resources usage; // as last read
};

// See tl_spawn. NULL on failure.
struct tl_process *tl_process_start(struct tl_runtime *runtime, const json_t *command, const json_t *recipe,
                                    const struct tl_process_hooks *hooks, void *owner, struct tl_error *err);

// With its children. `on_exit` follows.
void tl_process_kill(const struct tl_process *process);

// Hands over what it has written so far.
void tl_process_drain(struct tl_process *process);

// After SIGCHLD.
void tl_processes_reap(struct tl_runtime *runtime);
