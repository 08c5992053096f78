#include "gpu/glslc.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/util.h"

// Returns 0 or an error number.
static int spawn(pid_t *pid, int in, int out, int log)
{
    char *argv[] = {"glslc", "-fshader-stage=compute", "--target-env=vulkan1.1", "-w", "-o", "-", "-", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
    int failure = posix_spawnp(pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int read_back(int fd, struct tl_buffer *out)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? -1 : tl_read_all(fd, out, 64 * TL_MIB);
}

int tl_glslc(const struct tl_buffer *source, struct tl_buffer *spirv, struct tl_buffer *errors, struct tl_error *err)
{
    // Files rather than pipes, so that neither side can wait for the other.
    TL_AUTO_CLOSE int in = memfd_create("glsl", MFD_CLOEXEC);
    TL_AUTO_CLOSE int out = memfd_create("spirv", MFD_CLOEXEC);
    TL_AUTO_CLOSE int log = memfd_create("glslc-errors", MFD_CLOEXEC);
    if (source->failed || in < 0 || out < 0 || log < 0 || tl_write_all(in, source->data, source->size) < 0 ||
        lseek(in, 0, SEEK_SET) < 0)
        return tl_fail_errno(err, "cannot hand the effect to glslc");

    pid_t pid = 0;
    int failure = errno = spawn(&pid, in, out, log);
    if (failure && failure != ENOENT)
        return tl_fail_errno(err, "cannot start glslc");
    // A node that ignores SIGCHLD gets no status, and then the output alone tells.
    int status = 0;
    while (!failure && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    // POSIX lets a spawn report a missing program by this status, and under QEMU it does.
    if (failure || (WIFEXITED(status) && WEXITSTATUS(status) == 127))
        return tl_fail(err, "cannot compile the effect: glslc is not on the PATH. Run `sudo apt install glslc`");
    if (WIFSIGNALED(status))
        return tl_fail(err, "cannot compile the effect: glslc was ended by signal %d", WTERMSIG(status));
    if ((status == 0 && read_back(out, spirv) < 0) || read_back(log, errors) < 0)
        return tl_fail_errno(err, "cannot read glslc's answer");
    return 0;
}
