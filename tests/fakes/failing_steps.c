// For LD_PRELOAD: fails the Nth allocation, descriptor or write of one process. tests/support/faults.py arms it,
// through the file that $FAILING_STEPS names. It must come before a sanitizer's library, which has its own malloc.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum kind {
    NOTHING,
    ALLOCATION,
    DESCRIPTOR,
    WRITE
};

static struct {
    _Atomic int64_t kind;
    _Atomic int64_t steps_left; // the step that takes it to 0 fails
    _Atomic int64_t room;       // after a failed allocation: the bytes that were freed since, and not taken again
    char failed_call[32];
    char only_call[32]; // if not empty, no other is a step
} * plan;
// A child shares this memory until its exec, and is left alone.
static pid_t owner;
static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_in_sanitizer;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

#define REAL(name)                                                                                                     \
    ({                                                                                                                 \
        static __typeof__(&(name)) real;                                                                               \
        if (!real)                                                                                                     \
            real = (__typeof__(&(name)))dlsym(RTLD_NEXT, #name);                                                       \
        real;                                                                                                          \
    })

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("FAILING_STEPS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    plan = mapped;
    owner = getpid();
}

static bool fails(enum kind kind, const char *call, int error)
{
    if (!plan || is_in_sanitizer || plan->kind != kind || getpid() != owner)
        return false;
    if ((*plan->only_call && strcmp(plan->only_call, call) != 0) || --plan->steps_left != 0)
        return false;
    memcpy(plan->failed_call, call, strlen(call) + 1);
    errno = error;
    return true;
}

static bool is_heap_full(void)
{
    return plan && !is_in_sanitizer && plan->kind == ALLOCATION && plan->steps_left <= 0;
}

// The heap stays full, as a real one would, so merely to try again gains nothing.
static bool lacks_room(const char *call, size_t size)
{
    if (!is_heap_full())
        return fails(ALLOCATION, call, ENOMEM);
    for (int64_t room = plan->room; size <= (uint64_t)room;)
        if (atomic_compare_exchange_weak(&plan->room, &room, room - (int64_t)size))
            return false;
    errno = ENOMEM;
    return true;
}

static void really_free(void *memory)
{
    REAL(free)(memory);
}

void *malloc(size_t size)
{
    really_free(NULL); // finds it now: dlsym frees its last error, so it cannot be asked from within that call
    return lacks_room(__func__, size) ? NULL : REAL(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return lacks_room(__func__, count * size) ? NULL : REAL(calloc)(count, size);
}

void *realloc(void *old, size_t size)
{
    size_t had = old && plan ? malloc_usable_size(old) : 0;
    return size > had && lacks_room(__func__, size - had) ? NULL : REAL(realloc)(old, size);
}

// A sanitizer's own would not come through here.
char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void free(void *memory)
{
    if (memory && is_heap_full())
        plan->room += (int64_t)malloc_usable_size(memory);
    really_free(memory);
}

// Only AddressSanitizer calls this, as a thread starts. It aborts if the allocations in it fail.
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_in_sanitizer = true;
    int error = REAL(pthread_getattr_np)(thread, attributes);
    is_in_sanitizer = false;
    return error;
}

#define STEP(kind, error, name, ...) (fails(kind, #name, error) ? -1 : REAL(name)(__VA_ARGS__))

#define LAST_ARGUMENT(type, after)                                                                                     \
    ({                                                                                                                 \
        va_list rest;                                                                                                  \
        va_start(rest, after);                                                                                         \
        type last = va_arg(rest, type);                                                                                \
        va_end(rest);                                                                                                  \
        last;                                                                                                          \
    })

int open(const char *path, int flags, ...)
{
    // The history reads these by the clock. As steps they would take the numbers of a request's own, by chance.
    if (strstr(path, "/statm") || strstr(path, "/schedstat"))
        return REAL(open)(path, flags);
    return STEP(DESCRIPTOR, EMFILE, open, path, flags, flags & O_CREAT ? LAST_ARGUMENT(mode_t, flags) : 0);
}

int openat(int folder, const char *path, int flags, ...)
{
    return STEP(DESCRIPTOR, EMFILE, openat, folder, path, flags, flags & O_CREAT ? LAST_ARGUMENT(mode_t, flags) : 0);
}

DIR *opendir(const char *path)
{
    return fails(DESCRIPTOR, __func__, EMFILE) ? NULL : REAL(opendir)(path);
}

int fcntl(int fd, int command, ...)
{
    void *argument = LAST_ARGUMENT(void *, command);
    bool is_copy = command == F_DUPFD || command == F_DUPFD_CLOEXEC;
    return is_copy ? STEP(DESCRIPTOR, EMFILE, fcntl, fd, command, argument) : REAL(fcntl)(fd, command, argument);
}

int pipe2(int ends[2], int flags)
{
    return STEP(DESCRIPTOR, EMFILE, pipe2, ends, flags);
}

int socketpair(int domain, int type, int protocol, int ends[2])
{
    return STEP(DESCRIPTOR, EMFILE, socketpair, domain, type, protocol, ends);
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags)
{
    return STEP(DESCRIPTOR, EMFILE, accept4, fd, address, size, flags);
}

int eventfd(unsigned count, int flags)
{
    return STEP(DESCRIPTOR, EMFILE, eventfd, count, flags);
}

int memfd_create(const char *name, unsigned flags)
{
    return STEP(DESCRIPTOR, EMFILE, memfd_create, name, flags);
}

// Maps, threads and processes are as few as descriptors, so they are counted with those, of which every one is failed.
void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    return fails(DESCRIPTOR, __func__, ENOMEM) ? MAP_FAILED : REAL(mmap)(at, size, protection, flags, fd, offset);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
    return fails(DESCRIPTOR, __func__, EAGAIN) ? EAGAIN : REAL(pthread_create)(thread, attributes, run, argument);
}

int clone(int (*run)(void *), void *stack, int flags, void *argument, ...)
{
    va_list more;
    va_start(more, argument);
    pid_t *pid = flags & CLONE_PARENT_SETTID ? va_arg(more, pid_t *) : NULL;
    va_end(more);
    return STEP(DESCRIPTOR, EAGAIN, clone, run, stack, flags, argument, pid);
}

// Only to files: libuv wakes its loop through an eventfd and a pipe, which cannot run out of room in this way.
ssize_t write(int fd, const void *data, size_t size)
{
    struct stat status;
    bool is_file = plan && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (!is_file || !fails(WRITE, __func__, ENOSPC))
        return REAL(write)(fd, data, size);
    // A disk that fills takes a part first.
    REAL(write)(fd, data, size / 2);
    errno = ENOSPC;
    return -1;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    return STEP(WRITE, ENOBUFS, sendmsg, fd, message, flags);
}

int ftruncate(int fd, off_t size)
{
    return STEP(WRITE, ENOSPC, ftruncate, fd, size);
}

int fsync(int fd)
{
    return STEP(WRITE, EIO, fsync, fd);
}

int rename(const char *from, const char *to)
{
    return STEP(WRITE, ENOSPC, rename, from, to);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
