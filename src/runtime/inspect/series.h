// inspect/ keeps what the inspecting commands need beyond the counters: the history (history.c, in series.c), what
// processes use (usage.c), each node's last failing call (failed_call.c), and whose a ring is (rings.c).
//
// A series is the last ten minutes of one node or link. It takes memory as it fills, up to 36 KB.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "wire/history.h"

// Starts zeroed.
struct tl_series {
    struct tl_history_row *rows; // a queue
    uint32_t first, count, capacity;
    uint64_t counted[TL_HISTORY_COLUMNS]; // how much of each counter is in the rows
};

// Merges a reading of each column into the row for `second`. Returns how much each changed, in the column's unit.
struct tl_history_row tl_series_add(struct tl_series *series, const struct tl_history_column *columns,
                                    const uint64_t readings[TL_HISTORY_COLUMNS], uint32_t second);
// For the node or link that replaces another in a reload, and whose counters start from 0.
void tl_series_hand_over(struct tl_series *from, struct tl_series *to);
// Appends the rows from that second on, and returns how many.
uint32_t tl_series_copy(const struct tl_series *series, uint32_t since, struct tl_buffer *out);
void tl_series_free(struct tl_series *series);
