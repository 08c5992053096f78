// What the fuzz targets share.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/util.h"

// Each target defines this. It returns 0.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

// The input, taken from the front. Past its end it gives zeros.
struct input {
    const uint8_t *data;
    size_t size;
};

uint64_t take_number(struct input *input, size_t bytes);

// A terminated copy with no room to spare, for the caller to free.
char *copy_text(const void *data, size_t size);
// NULL when it is no JSON. Takes what a control message may hold.
json_t *parse_json(const void *data, size_t size);

bool is_utf8(const char *text, size_t size);
// Valid UTF-8, with nothing that a terminal would act on but tabs and line breaks.
void require_printable(const char *text, size_t size);
// Printable, valid JSON. Returns it, with every number a real if one is too large for Jansson.
json_t *require_json(const struct tl_buffer *text);
// Both forms in which it is written read back as the same value.
void require_round_trip(const json_t *value);
// Not empty, and as tl_name_cast would leave it.
void require_name(const char *name);
