// The runtime's history, for `history` and `diagnose`.
#pragma once

#include "client/call.h"
#include "wire/history.h"

// Starts zeroed.
struct tl_history_copy {
    json_t *index; // as the runtime sent it
    struct tl_buffer rows;
};

struct tl_rows {
    const struct tl_history_row *items; // oldest first
    size_t count;
};

// Of `stream`, or of all for NULL.
int tl_history_fetch(const struct tl_call *call, const char *stream, int64_t since_ns, struct tl_history_copy *copy,
                     struct tl_error *err);
void tl_history_copy_free(struct tl_history_copy *copy);
// For one of the index's nodes or links. Accepts NULL.
struct tl_rows tl_history_rows(const struct tl_history_copy *copy, const json_t *entry);

// How the operation's result is cut into at most `count` equal steps of whole seconds, which end now.
struct tl_history_steps {
    int64_t first_second, seconds_each;
    size_t count;
};

struct tl_history_steps tl_history_steps(const json_t *result, size_t count);
// One column of a `series` in that result, as a list with a number for each step: a count for each second, the highest
// peak, or the last level.
json_t *tl_history_resample(const json_t *series, const struct tl_history_column *column,
                            struct tl_history_steps steps);
