// From the arguments of `record` to the stream that does it.
#pragma once

#include "client/connection.h"

#define TL_RECORDER_INPUT "bags"

// The full address of each output that the arguments name, once each. NULL, with the near names, for one that is not
// there.
json_t *tl_record_channels(struct tl_connection *connection, const json_t *arguments, struct tl_error *err);

// A recipe with its plan: see docs/protocols.md. `path` is absolute. NULL on failure.
json_t *tl_record_recipe(json_t *channels, const char *path, struct tl_error *err);
