// Waiting that a cancel descriptor can cut short. That descriptor is only polled, never read, and may be -1.
#pragma once

#include <poll.h>
#include <stddef.h>

#include <tatolab/clock.h>
#include <tatolab/error.h>

#include "client/status.h"

#define TL_FOREVER INT64_MAX
#define TL_WAIT_MAX_FDS 2

// Returns 1 when one of `fds` is ready, 0 at the monotonic time `until_ns`, TL_CANCELLED or -1. With a time that has
// passed it looks once.
int tl_wait(int cancel_fd, struct pollfd *fds, size_t count, int64_t until_ns, struct tl_error *err);

static inline int tl_sleep(int cancel_fd, int64_t duration_ns, struct tl_error *err)
{
    return tl_wait(cancel_fd, NULL, 0, tl_now_ns() + duration_ns, err);
}
