#include <time.h>

#include <tatolab/clock.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * TL_SECOND + time.tv_nsec;
}

int64_t tl_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t tl_to_wall_ns(int64_t monotonic_ns)
{
    int64_t offset = read_clock(CLOCK_REALTIME) - tl_now_ns();
    return (int64_t)((uint64_t)monotonic_ns + (uint64_t)offset);
}
