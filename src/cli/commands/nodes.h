// The built-in nodes, as they describe themselves.
#pragma once

#include <jansson.h>
#include <tatolab/error.h>

// Adds each to the list `types`, by name. After a failure it has those of the programs that did answer.
int tl_builtins_describe(json_t *types, struct tl_error *err);
