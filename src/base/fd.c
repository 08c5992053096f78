#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/util.h"

void tl_close(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

int tl_write_all(int fd, const void *data, size_t size)
{
    for (const char *at = data, *end = at + size; at < end;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, (size_t)(end - at)));
        if (written < 0)
            return -1;
        at += written;
    }
    return 0;
}

int tl_read_all(int fd, struct tl_buffer *out, size_t limit)
{
    const size_t step = 16 * TL_KIB;
    for (size_t total = 0; total <= limit;) {
        char *room = tl_buffer_reserve(out, step);
        ssize_t got = room ? TEMP_FAILURE_RETRY(read(fd, room, step)) : -1;
        if (got <= 0)
            return (int)got;
        tl_buffer_resize(out, out->size + (size_t)got);
        total += (size_t)got;
    }
    errno = EFBIG;
    return -1;
}

int tl_read_file(const char *path, struct tl_buffer *out, size_t limit, struct tl_error *err)
{
    // Not blocking, or a FIFO in the file's place would hang the caller.
    TL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || tl_read_all(fd, out, limit) < 0)
        return tl_fail_errno(err, "cannot read %s", path);
    return 0;
}

int tl_replace_file(const char *path, const void *data, size_t size, struct tl_error *err)
{
    char temp[PATH_MAX];
    snprintf(temp, sizeof temp, "%s.draft", path);
    TL_AUTO_CLOSE int fd = open(temp, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || tl_write_all(fd, data, size) < 0 || fsync(fd) < 0 || rename(temp, path) < 0) {
        tl_fail_errno(err, "cannot write %s", path);
        unlink(temp);
        return -1;
    }
    // The rename is durable only once its folder is synced. Some file systems cannot do that, which is no error.
    TL_AUTO_CLOSE int folder = open(dirname(temp), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    return 0;
}

int tl_make_folders(const char *path, mode_t mode, struct tl_error *err)
{
    TL_AUTO_FREE char *copy = tl_strdup(path);
    if (!copy)
        return tl_fail_errno(err, "cannot make the folder %s", path);
    // A parent that cannot be made shows in the last step.
    for (char *slash = strchr(copy, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, mode);
        *slash = '/';
    }
    struct stat status;
    if (mkdir(path, mode) == 0)
        return 0;
    int cause = errno;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return tl_fail_errno(err, "cannot make the folder %s", path);
}
