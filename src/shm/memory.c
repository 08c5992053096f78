#include "shm/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

// The limit on a file's size counts for this memory too, though it is sparse and on no disk.
static int set_size(int fd, size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur >= size)
        return ftruncate(fd, (off_t)size);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    int result = ftruncate(fd, (off_t)size), cause = errno;
    setrlimit(RLIMIT_FSIZE, &limit);
    errno = cause;
    return result;
}

static const char *advice_on(int error)
{
    return error == EFBIG    ? " (it is sparse, and needs the hard limit of `ulimit -f` to be unlimited)"
           : error == EMFILE ? " (raise the hard limit of `ulimit -n`)"
                             : "";
}

int tl_memory_create(const char *name, size_t size, struct tl_error *err)
{
    TL_AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    // Sealed, or any process that has it could cut it short under the others.
    if (fd < 0 || fchmod(fd, 0600) < 0 || set_size(fd, size) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return tl_fail_errno(err, "cannot make shared memory for %s%s", name, advice_on(errno));
    return tl_take_fd(&fd);
}

void *tl_memory_map(int fd, size_t offset, size_t size, bool writable, struct tl_error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || (size_t)status.st_size < offset + size) {
        tl_fail(err, "cannot map shared memory: it is smaller than its layout");
        return NULL;
    }
    void *memory = mmap(NULL, size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, fd, (off_t)offset);
    if (memory == MAP_FAILED) {
        tl_fail_errno(err, "cannot map %zu bytes of shared memory", size);
        return NULL;
    }
    // A core dump would fill in every hole.
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

void tl_memory_unmap(const void *memory, size_t size)
{
    if (memory)
        munmap((void *)memory, size);
}

void *tl_memory_new(const char *name, size_t size, int *fd, struct tl_error *err)
{
    *fd = tl_memory_create(name, size, err);
    void *memory = *fd < 0 ? NULL : tl_memory_map(*fd, 0, size, true, err);
    if (!memory)
        tl_close(fd);
    return memory;
}
