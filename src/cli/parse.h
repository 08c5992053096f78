// From a command line to arguments: `--flag value`, `--flag=value`, `-n5`, `-fn 5`, and `--` before positionals.
#pragma once

#include "client/option.h"

// `words` ends with NULL. Returns an object of what was given, or NULL.
json_t *tl_parse_words(const struct tl_option *options, char *const *words, struct tl_error *err);

bool tl_asks_for_help(char *const *words);
