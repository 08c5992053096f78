#include "wire/history.h"

#define MICROSECOND 1000
#define KIB 1024

const struct tl_history_column tl_node_columns[] = {
    [TL_CALLS] = {"calls", TL_COLUMN_COUNT, 1},
    [TL_ERRORS] = {"errors", TL_COLUMN_COUNT, 1},
    [TL_LONGEST_CALL] = {"longest_call_ns", TL_COLUMN_PEAK, MICROSECOND},
    [TL_CPU] = {"cpu_ns", TL_COLUMN_COUNT, MICROSECOND},
    [TL_MEMORY] = {"memory_bytes", TL_COLUMN_LEVEL, KIB},
    [TL_PRIVATE_MEMORY] = {"private_bytes", TL_COLUMN_LEVEL, KIB},
    [TL_FRAMES_HELD] = {"frames_held", TL_COLUMN_LEVEL, 1},
    [TL_CPU_WAIT] = {"cpu_wait_ns", TL_COLUMN_COUNT, MICROSECOND},
    [TL_BUSY] = {"busy_ns", TL_COLUMN_COUNT, MICROSECOND},
    [TL_BLOCKED] = {"blocked_ns", TL_COLUMN_COUNT, MICROSECOND},
    [TL_MISSED_TICKS] = {"missed_ticks", TL_COLUMN_COUNT, 1},
    [TL_FAILURES] = {"failures", TL_COLUMN_COUNT, 1},
    [TL_LOGGED_WARNINGS] = {"logged_warnings", TL_COLUMN_COUNT, 1},
    [TL_LOGGED_ERRORS] = {"logged_errors", TL_COLUMN_COUNT, 1},
    {0},
};

const struct tl_history_column tl_link_columns[] = {
    [TL_SENT] = {"sent", TL_COLUMN_COUNT, 1},         [TL_DROPPED] = {"dropped", TL_COLUMN_COUNT, 1},
    [TL_QUEUED] = {"queued", TL_COLUMN_LEVEL, 1},     [TL_LATENCY] = {"latency_ns", TL_COLUMN_PEAK, MICROSECOND},
    [TL_RECEIVED] = {"received", TL_COLUMN_COUNT, 1}, {0},
};
