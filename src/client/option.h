// An operation's options. One list serves parsing, checking, help, the reference page and schemas.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>
#include <tatolab/error.h>

enum tl_option_type {
    TL_OPTION_FLAG,
    TL_OPTION_TEXT,
    TL_OPTION_PATH,    // text that need not be UTF-8
    TL_OPTION_LIST,    // of texts: the flag, or the last positional, may be repeated
    TL_OPTION_COUNT,   // from `min` to `max`
    TL_OPTION_SECONDS, // a number above 0, or text such as "1h30m"
};

// A list ends with a zeroed option.
struct tl_option {
    const char *name; // the key among the arguments; its flag has `-` for `_`
    char letter;      // of the short flag, if any
    enum tl_option_type type;
    const char *value_name;     // what stands for the value in help
    const char *fallback;       // the default, as it would be typed
    const char *const *choices; // ends with NULL
    int64_t min, max;
    bool positional;
    bool required;
    bool terminal_only; // says how a command prints, so other presentations leave it out
    bool hidden;
    const char *help;
};

// NULL when there is none of that name.
const struct tl_option *tl_option_named(const struct tl_option *options, const char *name);

#define TL_OPTION_LABEL_SIZE 64

// "--max-bag-bytes", or for a positional its `value_name`. Returns `label`.
const char *tl_option_label(const struct tl_option *option, char label[TL_OPTION_LABEL_SIZE]);

// The value that `text` stands for; for a list, one item. NULL, saying what the option takes, for a bad one.
json_t *tl_option_parse(const struct tl_option *option, const char *text, struct tl_error *err);

// Checks `given`, an object or NULL, and returns a copy with the defaults filled in. A null counts as not given.
json_t *tl_options_complete(const struct tl_option *options, const json_t *given, struct tl_error *err);
