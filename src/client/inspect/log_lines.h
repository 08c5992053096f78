// The lines of one log file, which may still be growing, in bounded memory.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include <tatolab/error.h>

#include "base/buffer.h"

// Gets a line without its ending; one that is longer than any record comes in pieces. `is_whole` is false for a last
// line that has no ending. Returns 0 to go on; anything else ends the reading and is returned from it.
struct tl_line_visitor {
    int (*visit)(void *user, const char *line, size_t size, bool is_whole, struct tl_error *err);
    void *user;
};

// Set `fd`, which it then owns, or -1, and zero the rest.
struct tl_log_lines {
    int fd;
    off_t offset;          // of the end of `rest`
    struct tl_buffer rest; // a line whose end has not been written yet
};

void tl_log_lines_close(struct tl_log_lines *lines);

// Visits the whole lines from `offset` up to `end`. Looks at `cancel_fd` as it goes.
int tl_log_lines_read(struct tl_log_lines *lines, off_t end, int cancel_fd, struct tl_line_visitor visitor,
                      struct tl_error *err);
// Visits what is left, for a file that will not grow.
int tl_log_lines_flush(struct tl_log_lines *lines, struct tl_line_visitor visitor, struct tl_error *err);

// Visits the lines before `end`, last first. Leaves `offset` at the start of the last one visited.
int tl_log_lines_read_back(struct tl_log_lines *lines, off_t end, int cancel_fd, struct tl_line_visitor visitor,
                           struct tl_error *err);
