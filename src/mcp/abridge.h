// Making JSON small enough for an agent's context, so that it shows where something is missing.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

// As text on one line.
size_t tl_mcp_size(const json_t *value);

// `value` itself if it fits in `bytes`. Otherwise a copy whose long texts, lists and maps are cut until it fits or only
// its first level is left, each with a "…" that says how much is gone; that sets `*was_cut`. A new reference.
json_t *tl_mcp_abridge(json_t *value, size_t bytes, bool *was_cut);

// Removes items from the end of `list`, or from its start, until it fits in `bytes`. Returns how many.
size_t tl_mcp_keep_first(json_t *list, size_t bytes);
size_t tl_mcp_keep_last(json_t *list, size_t bytes);
