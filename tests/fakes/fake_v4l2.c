// Makes /dev/videoN the socket $FAKE_V4L2/videoN, where support/v4l2.py plays the driver. No real camera is reachable.
//
// The driver greets with an errno. An ioctl is a request number and its argument, and is answered by an errno and the
// argument. A message of one byte only makes the descriptor readable.
#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

// These take the place of the C library's.
int fake_open(const char *path, int flags, ...) __asm__("open");
int fake_access(const char *path, int mode) __asm__("access");
int fake_ioctl(int fd, unsigned long request, ...) __asm__("ioctl");
void *fake_mmap(void *start, size_t size, int protection, int flags, int fd, off_t offset) __asm__("mmap");

static bool find_driver(const char *path, struct sockaddr_un *address)
{
    if (strncmp(path, "/dev/video", strlen("/dev/video")) != 0)
        return false;
    const char *folder = getenv("FAKE_V4L2");
    address->sun_family = AF_UNIX;
    snprintf(address->sun_path, sizeof address->sun_path, "%s/%s", folder ? folder : "/nonexistent",
             path + strlen("/dev/"));
    return true;
}

static bool is_device(int fd, struct sockaddr_un *address)
{
    socklen_t size = sizeof *address - 1;
    return getpeername(fd, (struct sockaddr *)address, &size) == 0 && address->sun_family == AF_UNIX &&
           strstr(address->sun_path, "/video");
}

static int await_answer(int fd, void *argument, size_t size)
{
    int32_t error = 0;
    struct iovec parts[] = {{&error, sizeof error}, {argument, size}};
    ssize_t got;
    do
        got = recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
    while (got == 1 || (got < 0 && errno == EINTR));
    errno = got <= 0 ? ENODEV : error;
    return errno ? -1 : 0;
}

int fake_open(const char *path, int flags, ...)
{
    struct sockaddr_un address = {0};
    if (!find_driver(path, &address)) {
        va_list rest;
        va_start(rest, flags);
        mode_t mode = va_arg(rest, mode_t);
        va_end(rest);
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    }
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && await_answer(fd, NULL, 0) == 0))
        return fd;
    int cause = errno == ECONNREFUSED ? ENODEV : errno;
    close(fd);
    errno = cause;
    return -1;
}

int fake_access(const char *path, int mode)
{
    struct sockaddr_un address = {0};
    return (int)syscall(SYS_faccessat, AT_FDCWD, find_driver(path, &address) ? address.sun_path : path, mode);
}

int fake_ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    struct sockaddr_un address = {0};
    if (_IOC_TYPE(request) != 'V' || !is_device(fd, &address))
        return (int)syscall(SYS_ioctl, fd, request, argument);

    uint32_t number = _IOC_NR(request);
    struct iovec parts[] = {{&number, sizeof number}, {argument, _IOC_SIZE(request)}};
    if (sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL) >= 0)
        return await_answer(fd, argument, _IOC_SIZE(request));
    errno = ENODEV;
    return -1;
}

void *fake_mmap(void *start, size_t size, int protection, int flags, int fd, off_t offset)
{
    struct sockaddr_un address = {0};
    int memory = -1;
    if (fd >= 0 && is_device(fd, &address)) {
        char path[sizeof address.sun_path + sizeof ".memory"];
        snprintf(path, sizeof path, "%s.memory", address.sun_path);
        fd = memory = fake_open(path, O_RDWR | O_CLOEXEC, 0);
    }
    if (memory >= 0 && !(flags & MAP_FIXED)) { // nothing readable follows a buffer by luck
        long room =
            syscall(SYS_mmap, NULL, size + (size_t)getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
        start = (void *)room; // NOLINT(performance-no-int-to-ptr)
        flags |= MAP_FIXED;
    }
    long mapped = syscall(SYS_mmap, start, size, protection, flags, fd, offset);
    if (memory >= 0)
        close(memory);
    return (void *)mapped; // NOLINT(performance-no-int-to-ptr)
}
