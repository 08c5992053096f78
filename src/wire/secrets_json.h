// The redactor of base/secrets.h, applied to JSON.
#pragma once

#include <jansson.h>
#include <tatolab/api.h>

#include "base/secrets.h"

// Adds each text and number that lies under a secret's key, and the password of each URL. With `is_secret`, all of
// `config` counts as lying under such a key.
void tl_secrets_collect(struct tl_secrets *secrets, const json_t *config, bool is_secret);

// These return copies, which the caller owns; NULL when out of memory.

// With nothing left under a secret's key.
json_t *tl_secrets_hide_config(const json_t *config);
// With `secrets` hidden in every text, key and number.
json_t *tl_secrets_hide_json(const struct tl_secrets *secrets, const json_t *value);
// `text` need not be valid UTF-8.
json_t *tl_secrets_hide_text(const struct tl_secrets *secrets, const char *text, enum tl_text_kind kind);
