// `export`. Tatolab's own Python fills a draft (see python/tatolab/_recording/exporter.py), which gets its real name
// only when it is whole.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "client/call.h"
#include "client/wait.h"

#define MAX_ANSWER_SIZE ((size_t)1 << 20)

static int refuse_to_overwrite(const struct tl_call *call, const char *out, struct tl_error *err)
{
    return tl_fail(err, "%s exists already, and an export overwrites nothing. Choose another %s", out,
                   TL_FLAG(call->caller, "out"));
}

// In the folder of `out`, since a file cannot be renamed across file systems.
static int create_draft(const char *out, char draft[PATH_MAX], struct tl_error *err)
{
    const char *slash = strrchr(out, '/');
    int folder_size = slash ? (int)(slash + 1 - out) : 0;
    int size = snprintf(draft, PATH_MAX, "%.*statolab-export-%d-%jd.part", folder_size, out, (int)gettid(),
                        (intmax_t)tl_now_ns());
    errno = ENAMETOOLONG;
    TL_AUTO_CLOSE int file = size < PATH_MAX ? open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    return file < 0 ? tl_fail_errno(err, "cannot create %s", out) : 0;
}

// Returns the pipe on which it answers.
static int start_exporter(const struct tl_call *call, const char *draft, pid_t *pid, struct tl_error *err)
{
    char launcher[PATH_MAX];
    int ends[2];
    if (tl_own_launcher(launcher, err) < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return tl_fail_errno(err, "cannot run %s", launcher);
    TL_AUTO_CLOSE int ours = ends[0];
    TL_AUTO_CLOSE int theirs = ends[1];

    const char *argv[] = {launcher, "export", tl_call_text(call, "recording"), draft, tl_call_text(call, "out"), NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
    // Ctrl-C is the caller's to act on. Python would print a traceback.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn(pid, launcher, &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? tl_fail_errno(err, "cannot run %s", launcher) : tl_take_fd(&ours);
}

// The answer is `{"error"}`, or `{"result", "warnings"}`.
static int run_exporter(const struct tl_call *call, const char *draft, json_t **answer, struct tl_error *err)
{
    pid_t pid = 0;
    TL_AUTO_CLOSE int pipe = start_exporter(call, draft, &pid, err);
    if (pipe < 0)
        return -1;
    int status = tl_wait(call->caller->cancel_fd, &(struct pollfd){.fd = pipe, .events = POLLIN}, 1, TL_FOREVER, err);
    struct tl_buffer text = {0};
    if (status > 0 && tl_read_all(pipe, &text, MAX_ANSWER_SIZE) == 0 && text.size)
        *answer = json_loadb(text.data, text.size, 0, NULL);
    else
        kill(pid, SIGKILL);
    tl_buffer_free(&text);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));

    if (status < 0)
        return status;
    if (!json_object_get(*answer, "result"))
        return tl_fail(err, "%s", tl_json_get_text(*answer, "error", "the exporter was killed or crashed"));
    return 0;
}

// A file may have taken the name meanwhile. Some file systems, NFS among them, can refuse that only in a link.
static int publish(const struct tl_call *call, const char *draft, const char *out, struct tl_error *err)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, out, RENAME_NOREPLACE) == 0 || (errno == EINVAL && link(draft, out) == 0))
        return 0;
    return errno == EEXIST ? refuse_to_overwrite(call, out, err) : tl_fail_errno(err, "cannot create %s", out);
}

static int export_recording(struct tl_call *call, struct tl_error *err)
{
    const char *out = tl_call_text(call, "out");
    char draft[PATH_MAX];
    if (lstat(out, &(struct stat){0}) == 0)
        return refuse_to_overwrite(call, out, err);
    if (create_draft(out, draft, err) < 0)
        return -1;

    json_auto_t *answer = NULL;
    int status = run_exporter(call, draft, &answer, err);
    if (status == 0)
        status = publish(call, draft, out, err);
    unlink(draft);
    if (status < 0)
        return status;

    const json_t *warnings = json_object_get(answer, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        tl_call_note(call, "warning: %s", json_string_value(json_array_get(warnings, i)));
    return tl_call_answer(call, json_incref(json_object_get(answer, "result")), err);
}

static const struct tl_option options[] = {
    {.name = "recording",
     .type = TL_OPTION_PATH,
     .value_name = "RECORDING",
     .positional = true,
     .required = true,
     .help = "A file that `tatolab record` wrote"},
    {.name = "out",
     .type = TL_OPTION_PATH,
     .value_name = "FILE.mcap",
     .required = true,
     .help = "The file to write, which must not exist"},
    {0},
};

const struct tl_operation tl_export_operation = {
    .usage = {.name = "export",
              .summary = "Copy a recording, with its bags as JSON for viewers to plot",
              .details = "Foxglove and Lichtblick cannot read the msgpack of a recording's bags. The copy has the same "
                         "frames, and each output's bags as JSON, with a schema inferred from them. A warning counts "
                         "what it leaves out, such as NaN, and tells of a recording that is cut short or damaged.\n"
                         "It needs no runtime, and leaves no file when it fails. Keep the recording: an export cannot "
                         "be replayed.",
              .examples = "tatolab export night.mcap --out night-plots.mcap",
              .options = options},
    .run = export_recording,
};
