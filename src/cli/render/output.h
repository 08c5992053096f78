// What a command prints: results on stdout, everything else on stderr.
#pragma once

#include <stdbool.h>

#include <jansson.h>
#include <tatolab/error.h>

#include "base/buffer.h"

enum {
    TL_EXIT_DONE,
    TL_EXIT_REFUSED,
    TL_EXIT_USAGE,
};

// Whether it is a terminal that can move its cursor.
bool tl_is_screen(int fd);
bool tl_has_colour(int fd);

// Add to this, then flush. Text from outside goes in through tl_out_printable.
struct tl_buffer *tl_out(void);
#define tl_out_printf(...) tl_buffer_printf(tl_out(), __VA_ARGS__)
#define tl_out_text(text) tl_buffer_add_text(tl_out(), text)
void tl_out_printable(const char *text);
void tl_out_json(const json_t *value);

// These two return false once stdout takes no more. The second writes only when much has gathered.
bool tl_out_flush(void);
bool tl_out_flush_if_full(void);

// Flushes, and returns the exit status: `status`, unless the results could not be written. A closed pipe is no failure.
int tl_out_finish(int status);

// A line on stderr that the next one overwrites, and any other output erases.
void tl_set_status_line(const char *text);

// A line on stderr, after what is waiting for stdout. Control characters are escaped and a URL's password is hidden.
void tl_eprint(const char *format, ...) TL_PRINTF(1, 2);
// The same after `error: `. Returns TL_EXIT_REFUSED.
int tl_eprint_error(const char *message);
