// One run of an operation, as its implementation sees it.
#pragma once

#include "base/name.h"
#include "client/advice.h"
#include "client/connection.h"
#include "wire/json.h"

#define TL_MAX_COUNT 1000000000

struct tl_call {
    const struct tl_caller *caller;
    const json_t *arguments; // checked, with their defaults
    const json_t *given;     // without the defaults
    json_t *result;
    const struct tl_operation *operation;
};

// NULL when it has no value.
static inline const char *tl_call_text(const struct tl_call *call, const char *option)
{
    return tl_json_get_text(call->arguments, option, NULL);
}

static inline bool tl_call_flag(const struct tl_call *call, const char *option)
{
    return tl_json_get_bool(call->arguments, option);
}

// Casts the value into `name`, and returns that; NULL when it has none.
const char *tl_call_name(const struct tl_call *call, const char *option, char name[TL_NAME_SIZE]);
// A time in nanoseconds, or 0 when it has no value.
int64_t tl_call_duration(const struct tl_call *call, const char *option);
bool tl_call_was_given(const struct tl_call *call, const char *option);

// Fills `err` and returns TL_BAD_ARGUMENTS.
#define tl_call_misused(err, ...) (tl_fail(err, __VA_ARGS__), TL_BAD_ARGUMENTS)

void tl_call_note(const struct tl_call *call, const char *format, ...) TL_PRINTF(2, 3);
// Returns 0 or TL_CANCELLED. An item without a value is out of memory.
int tl_call_emit(const struct tl_call *call, struct tl_item item, struct tl_error *err);
// Takes `result`; NULL is out of memory.
int tl_call_answer(struct tl_call *call, json_t *result, struct tl_error *err);

// Connects, sends `request`, which it takes, and returns the result in `*result`. What a stream's file prints while it
// loads becomes notes.
int tl_call_ask(const struct tl_call *call, json_t *request, json_t **result, struct tl_error *err);
// The same, for an answer that comes with bytes. They are appended to `bytes`.
int tl_call_ask_for_bytes(const struct tl_call *call, json_t *request, json_t **result, struct tl_buffer *bytes,
                          struct tl_error *err);
