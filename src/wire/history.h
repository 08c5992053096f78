// The history of a node or a link: a row for each second in which something happened. The runtime keeps rows in this
// form and hands them to a client as they are, since JSON for them all would hold up its loop.
#pragma once

#include <stdint.h>

#define TL_HISTORY_SECONDS 600

enum tl_node_column {
    TL_CALLS,
    TL_ERRORS,
    TL_LONGEST_CALL,
    TL_CPU,
    TL_MEMORY,
    TL_PRIVATE_MEMORY,
    TL_FRAMES_HELD,
    TL_CPU_WAIT,
    TL_BUSY,
    TL_BLOCKED,
    TL_MISSED_TICKS,
    TL_FAILURES,
    TL_LOGGED_WARNINGS,
    TL_LOGGED_ERRORS,
    TL_HISTORY_COLUMNS
};

enum tl_link_column {
    TL_SENT,
    TL_DROPPED,
    TL_QUEUED,
    TL_LATENCY,
    TL_RECEIVED,
};

struct tl_history_row {
    uint32_t second;                     // of the monotonic clock
    uint32_t values[TL_HISTORY_COLUMNS]; // in each column's unit
};

struct tl_history_column {
    const char *key;
    enum {
        TL_COLUMN_COUNT, // how much a counter grew
        TL_COLUMN_PEAK,
        TL_COLUMN_LEVEL, // as the second ended
    } kind;
    uint32_t unit; // so that 32 bits are enough
};

// Each ends with a zeroed one.
extern const struct tl_history_column tl_node_columns[], tl_link_columns[];
