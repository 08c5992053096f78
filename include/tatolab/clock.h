// All time is CLOCK_MONOTONIC, in nanoseconds. Any thread may call these.
#ifndef TATOLAB_CLOCK_H
#define TATOLAB_CLOCK_H

#include <stdint.h>

#include "api.h"

#define TL_MICROSECOND INT64_C(1000)
#define TL_MILLISECOND INT64_C(1000000)
#define TL_SECOND INT64_C(1000000000)

// In place of a timestamp: let the capture time carry through. See tl_write.
#define TL_NO_TIME INT64_MIN

TL_API int64_t tl_now_ns(void);

// Nanoseconds since 1970 for a monotonic time, by the wall clock as it is set now.
TL_API int64_t tl_to_wall_ns(int64_t monotonic_ns);

#endif
