// UTF-8, escaping for terminals, base64, random IDs and "did you mean" lists.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

#define TL_REPLACEMENT_CHARACTER 0xFFFDu

// Decodes the character at `*text`, which is before `end`, and steps over it. An invalid byte is U+FFFD.
uint32_t tl_utf8_next(const char **text, const char *end);

// The longest prefix of `text` within `limit` bytes that does not split a character.
size_t tl_utf8_cut(const char *text, size_t size, size_t limit);

// Appends `text` with each invalid byte replaced.
void tl_text_add_valid(struct tl_buffer *out, const char *text, size_t size);

// The columns that it takes in a terminal.
int tl_text_width(const char *text, size_t size);

// Whether a terminal would act on the character instead of showing it.
bool tl_is_control(uint32_t code);

// Appends `text` with control characters and invalid bytes escaped, as `\x1b`. A line break becomes `line_break`.
void tl_text_add_printable(struct tl_buffer *out, const char *text, size_t size, const char *line_break);

void tl_base64_add(struct tl_buffer *out, const void *data, size_t size);
// As tl_utf8_next, for one byte that may be written as `%XX`.
char tl_percent_next(const char **text, const char *end);

// Copies as much of `text` as fits, and terminates it.
void tl_text_copy(char *to, size_t room, const char *text);

// Fills `id` with `prefix` and 24 random characters of `a-z0-9`.
#define TL_ID_SIZE 26
void tl_make_id(char id[TL_ID_SIZE], char prefix);
// Up to 256 cryptographically random bytes.
void tl_random(void *bytes, size_t size);

// The names to offer for one that is unknown: all of them when they are few, else the nearest.
#define TL_CHOICES_SHOWN 12
struct tl_choices {
    const char *typed; // set this, and zero the rest
    size_t count;
    const char *names[TL_CHOICES_SHOWN];
    size_t distances[TL_CHOICES_SHOWN];
    const char *respelled; // the only one whose former spelling was typed (tl_name_was), or NULL
    size_t respellings;
    char text[1024];
};

// Borrows `name`.
void tl_choices_add(struct tl_choices *choices, const char *name);
// "level, video", nearest first, or "none".
const char *tl_choices_text(struct tl_choices *choices);
