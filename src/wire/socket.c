#include "wire/socket.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"

// Goes through the open folder, whose owner has been checked and whose path may be too long for a socket.
static struct sockaddr_un address_in(int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" TL_SOCKET_FILE, folder);
    return address;
}

bool tl_socket_is_own(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static int connect_in(const char *path, struct tl_error *err)
{
    TL_AUTO_CLOSE int folder = tl_open_private_folder(path, false, err);
    if (folder < 0)
        return errno == EPERM ? -1 : TL_NO_RUNTIME;

    struct sockaddr_un address = address_in(folder);
    struct timeval timeout = {.tv_sec = 10}; // for a suspended runtime, whose queue of connections is full
    TL_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        tl_fail_errno(err, "cannot reach the runtime in %s", path);
        return errno == ENOENT || errno == ECONNREFUSED ? TL_NO_RUNTIME : -1;
    }
    if (!tl_socket_is_own(fd))
        return tl_fail(err, "the socket in %s is served by another user: remove it", path);
    return tl_take_fd(&fd);
}

int tl_socket_connect(struct tl_error *err)
{
    char folder[PATH_MAX], pointer[PATH_MAX];
    tl_socket_folder(folder);
    int fd = connect_in(folder, err);
    if (fd == TL_NO_RUNTIME && tl_state_path(pointer, TL_POINTER_FILE, NULL) == 0) {
        ssize_t size = readlink(pointer, folder, sizeof folder - 1);
        if (size > 0) {
            folder[size] = '\0';
            fd = connect_in(folder, err);
        }
    }
    if (fd == TL_NO_RUNTIME)
        tl_fail(err, "no runtime is running");
    return fd;
}

int tl_socket_listen(int folder, struct tl_error *err)
{
    struct sockaddr_un address = address_in(folder);
    unlinkat(folder, TL_SOCKET_FILE, 0);
    TL_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        fchmodat(folder, TL_SOCKET_FILE, 0600, 0) < 0 || listen(fd, SOMAXCONN) < 0)
        return tl_fail_errno(err, "cannot listen on " TL_SOCKET_FILE);
    return tl_take_fd(&fd);
}
