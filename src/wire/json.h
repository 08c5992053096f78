// What Jansson lacks: any bytes as text, unsigned and non-finite numbers, and output that prints 0.1 as 0.1 and is
// safe on a terminal.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/text.h"

// New values; NULL when out of memory. Invalid UTF-8 is replaced.
json_t *tl_json_text(const char *text);
json_t *tl_json_text_n(const char *text, size_t size);
// "NaN", "Infinity" and "-Infinity" are text.
json_t *tl_json_real(double value);
// Above INT64_MAX, only tl_json_add writes the result as the number that it is.
json_t *tl_json_unsigned(uint64_t value);

// The member `key`, or `fallback` when there is none of that type. `object` may be anything, or NULL.
const char *tl_json_get_text(const json_t *object, const char *key, const char *fallback);
int64_t tl_json_get_int(const json_t *object, const char *key, int64_t fallback);
bool tl_json_get_bool(const json_t *object, const char *key);

// The item of `list` whose "name" is `choices->typed`, also in its former spelling. Else NULL, with the `choices`.
json_t *tl_json_find_named(const json_t *list, struct tl_choices *choices);

// Copies the members named in `keys`, which ends with NULL, that `from` has. Returns `to`.
json_t *tl_json_copy_members(json_t *to, const json_t *from, const char *const *keys);
#define TL_JSON_COPY(to, from, ...) tl_json_copy_members(to, from, (const char *const[]){__VA_ARGS__, NULL})

// Appends `value` on one line, or indented by two.
void tl_json_add(struct tl_buffer *out, const json_t *value);
void tl_json_add_indented(struct tl_buffer *out, const json_t *value);
// Appends any bytes as a JSON string.
void tl_json_add_text(struct tl_buffer *out, const char *text, size_t size);

// Paths and the environment are bytes, and JSON is UTF-8. This writes `%` and each byte that is not ASCII as `%XX`.
json_t *tl_json_escape_bytes(const char *text);
// The reverse, for the caller to free. NULL when `value` is no text, or out of memory.
char *tl_json_unescape_bytes(const json_t *value);
