#include "runtime/supervise/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/heap.h"
#include "base/text.h"
#include "wire/log_record.h"

// What one chatty child gets of a turn of the loop.
#define BYTES_PER_TURN (16 * TL_KIB)
#define PACKETS_PER_TURN 256
// Enough turns for all that a pipe or a socket can hold, and no more: a child that left the group may write for ever.
#define TURNS_TO_DRAIN 128

static void emit_line(void *owner, const char *text, size_t size, bool is_progress)
{
    const struct tl_process_pipe *pipe = owner;
    struct tl_process *process = pipe->process;
    if (pipe->number == STDERR_FILENO && size && !tl_python_crash_add_line(&process->crash, text, size)) {
        size_t kept = tl_utf8_cut(text, size, sizeof process->last_stderr - 1);
        memcpy(process->last_stderr, text, kept);
        process->last_stderr[kept] = '\0';
        process->last_stderr_ns = tl_now_ns();
    }
    process->hooks->on_line(process->owner, pipe->number | (is_progress ? TL_LINE_IS_PROGRESS : 0), text, size);
}

static const struct tl_secrets *secrets_of(const void *owner)
{
    const struct tl_process *process = ((const struct tl_process_pipe *)owner)->process;
    return process->hooks->secrets ? process->hooks->secrets(process->owner) : NULL;
}

static const struct tl_printed_hooks printed_hooks = {emit_line, secrets_of};

static void close_pipe(struct tl_process_pipe *pipe)
{
    tl_printed_end(&pipe->printed);
    tl_watch_stop(&pipe->watch);
    tl_close(&pipe->fd);
}

// One turn's worth. Returns whether there may be more.
static bool read_pipe(struct tl_process_pipe *pipe)
{
    static char data[TL_LOG_MAX_PACKET];
    const struct tl_process *process = pipe->process;
    bool is_log = pipe->number == TL_LOG_FD;
    size_t total = 0;
    for (int packets = 0; packets < PACKETS_PER_TURN && total < BYTES_PER_TURN; packets++) {
        ssize_t size = pipe->watch ? read(pipe->fd, data, is_log ? sizeof data : BYTES_PER_TURN) : 0;
        // It ended with a request for its stack unread. Its last records are still to come.
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size == 0 || (size < 0 && errno != EAGAIN))
            close_pipe(pipe);
        if (size <= 0)
            return false;
        total += (size_t)size;
        if (is_log && process->hooks->on_packet)
            process->hooks->on_packet(process->owner, data, (size_t)size);
        if (!is_log)
            tl_printed_add(&pipe->printed, data, (size_t)size);
    }
    return true;
}

static void on_pipe_ready(void *owner)
{
    read_pipe(owner);
}

void tl_process_drain(struct tl_process *process)
{
    for (size_t i = 0; i < TL_LENGTH(process->pipes); i++)
        for (int turn = 0; turn < TURNS_TO_DRAIN && read_pipe(&process->pipes[i]); turn++)
            continue;
}

void tl_process_kill(const struct tl_process *process)
{
    // Both, since a child that has only just been forked leads no group yet.
    kill(process->pid, SIGKILL);
    kill(-process->pid, SIGKILL);
}

struct tl_process *tl_process_start(struct tl_runtime *runtime, const json_t *command, const json_t *recipe,
                                    const struct tl_process_hooks *hooks, void *owner, struct tl_error *err)
{
    static const int numbers[] = {STDOUT_FILENO, STDERR_FILENO, TL_LOG_FD};
    int fds[TL_CHILD_FDS], lifeline[2];
    struct tl_process *process = tl_calloc(1, sizeof *process);
    pid_t pid = process ? tl_spawn(command, recipe, fds, lifeline, err) : tl_fail_errno(err, "cannot start a process");
    if (!process || pid < 0) {
        free(process);
        return NULL;
    }
    *process = (struct tl_process){.next = runtime->processes,
                                   .pid = pid,
                                   .control = {.on_message = hooks->on_message, .owner = owner},
                                   .hooks = hooks,
                                   .owner = owner,
                                   .lifeline = {lifeline[0], lifeline[1]}};
    runtime->processes = process;

    bool is_heard = tl_peer_open(&process->control, runtime, fds[TL_CONTROL_FD], NULL) == 0;
    for (size_t i = 0; i < TL_LENGTH(numbers); i++) {
        struct tl_process_pipe *pipe = &process->pipes[i];
        *pipe = (struct tl_process_pipe){process, numbers[i], fds[numbers[i]]};
        pipe->printed = (struct tl_printed){&runtime->loop, &printed_hooks, pipe};
        pipe->watch = tl_watch_start(&runtime->loop, pipe->fd, on_pipe_ready, pipe);
        is_heard = is_heard && pipe->watch;
    }
    if (!is_heard)
        tl_process_kill(process);
    return process;
}

static void describe_exit(const struct tl_process *process, const siginfo_t *info, struct tl_buffer *how)
{
    const char *name = sigabbrev_np(info->si_status);
    if (info->si_code == CLD_EXITED)
        tl_buffer_printf(how, "exited with code %d", info->si_status);
    else if (name)
        tl_buffer_printf(how, "was killed by signal %d (SIG%s)", info->si_status, name);
    else
        tl_buffer_printf(how, "was killed by signal %d", info->si_status);

    if (*process->crash.place && info->si_code != CLD_EXITED && tl_python_crash_is_recent(&process->crash))
        tl_buffer_printf(how, " at %s", process->crash.place);
    bool from_outside = info->si_code != CLD_EXITED && (info->si_status == SIGKILL || info->si_status == SIGTERM);
    if (!from_outside && process->last_stderr[0] && tl_now_ns() - process->last_stderr_ns < TL_SECOND)
        tl_buffer_printf(how, ", after printing: %s", process->last_stderr);
}

static void reap(struct tl_runtime *runtime, struct tl_process *process, const siginfo_t *info)
{
    tl_process_drain(process);
    for (size_t i = 0; i < TL_LENGTH(process->pipes); i++)
        close_pipe(&process->pipes[i]);
    tl_peer_receive(&process->control);
    tl_peer_close(&process->control);
    tl_close(&process->lifeline[0]);
    tl_close(&process->lifeline[1]);
    TL_REMOVE(runtime->processes, process);

    TL_AUTO_BUFFER struct tl_buffer how = {0};
    describe_exit(process, info, &how);
    process->hooks->on_exit(process->owner, tl_buffer_text(&how));
    free(process);
    tl_runtime_mark_dirty(runtime);
}

void tl_processes_reap(struct tl_runtime *runtime)
{
    // Looked at first and reaped after: until then, no other process can get its ID, or its group's.
    for (siginfo_t info = {0}; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
         info.si_pid = 0) {
        struct tl_process *process = runtime->processes;
        while (process && process->pid != info.si_pid)
            process = process->next;
        if (process)
            tl_process_kill(process);
        waitpid(info.si_pid, NULL, 0);
        if (process)
            reap(runtime, process, &info);
    }
}
