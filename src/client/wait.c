#include "client/wait.h"

#include <errno.h>

#include "base/util.h"

int tl_wait(int cancel_fd, struct pollfd *fds, size_t count, int64_t until_ns, struct tl_error *err)
{
    struct pollfd all[TL_WAIT_MAX_FDS + 1] = {{.fd = cancel_fd, .events = POLLIN}};
    for (size_t i = 0; i < count; i++)
        all[i + 1] = fds[i];

    int ready = 0;
    do {
        int64_t left = until_ns - tl_now_ns();
        left = TL_MAX(left, 0);
        struct timespec patience = {left / TL_SECOND, left % TL_SECOND};
        ready = ppoll(all, count + 1, until_ns == TL_FOREVER ? NULL : &patience, NULL);
    } while (ready < 0 && errno == EINTR);

    if (ready < 0)
        return tl_fail_errno(err, "cannot wait");
    if (all[0].revents) {
        tl_fail(err, "interrupted");
        return TL_CANCELLED;
    }
    for (size_t i = 0; i < count; i++)
        fds[i].revents = all[i + 1].revents;
    return ready > 0;
}
