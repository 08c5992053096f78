// Advice as data. A message that names an operation or an option gets those words from its caller, so that a shell
// reads "`tatolab graph --stream porch`" where an agent reads `graph(stream="porch")`.
#pragma once

#include "client/operation.h"

// An operation to run next. Its arguments end with a zeroed one, and a flag's value is "true".
struct tl_next_step {
    const char *operation;
    struct tl_next_step_argument {
        const char *option, *value;
    } arguments[5];
};

struct tl_phrase {
    char text[1024];
};

// As the operation takes them. NULL when out of memory.
json_t *tl_next_step_arguments(const struct tl_next_step *step);

// A NULL `caller` is a shell.
struct tl_phrase tl_word_step(const struct tl_caller *caller, const struct tl_next_step *step);
struct tl_phrase tl_word_option(const struct tl_caller *caller, const struct tl_option *option);

// For a `%s`, as in TL_NEXT_STEP(caller, "graph", {"stream", name}). The text lasts until the end of the statement.
#define TL_NEXT_STEP(caller, operation, ...) tl_word_step(caller, &(struct tl_next_step){operation, {__VA_ARGS__}}).text
#define TL_FLAG(caller, option) tl_word_option(caller, &(struct tl_option){option}).text

// Fills `err` from the runtime's reply with an `error`, and adds the advice for its code. Returns TL_REFUSED.
int tl_fail_refused(const struct tl_caller *caller, const json_t *reply, struct tl_error *err);
