// Keeping passwords out of all that the runtime shows: the graph, the logs and errors.
#pragma once

#include <jansson.h>

#include "base/buffer.h"

// Adds to the list `secrets` each text in `config` under a key that holds `password`, `secret` or `token`, and the
// password of each URL.
void tl_secrets_collect(json_t *secrets, const json_t *config);
// Adds every text in `values`, which may be NULL.
void tl_secrets_add_all(json_t *secrets, const json_t *values);

// Appends `text` with `***` for every URL's password and each of `secrets`, which may be NULL.
void tl_secrets_hide(const json_t *secrets, const char *text, size_t size, struct tl_buffer *out);

// A copy of `value` with that done to every text in it, and if it is config (`by_key`), nothing left under such keys.
json_t *tl_secrets_hide_json(const json_t *secrets, const json_t *value, bool by_key);
// The same for one text.
json_t *tl_secrets_hide_text(const json_t *secrets, const char *text);
