// The files of one log. These calls wait for the disk, so they run off the loop, one at a time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/log_files.h"

// Fill what is above `fd`, set that to -1, and zero the rest.
struct tl_log_sink {
    char *folder;                // the project, or for the runtime's own log the state folder
    char name[TL_LOG_NAME_SIZE]; // as in tl_log_file's `log`
    char stream[TL_NAME_SIZE];   // empty for the runtime's own log
    uint64_t rotate_at;
    uint64_t keep_at_most; // of all the stream's logs together

    int fd;
    uint64_t size;
    uint64_t parts;
    uint64_t deleted_bytes; // of older files, to make room. For the caller to take
};

// Appends whole lines. Returns how many bytes are on disk, which also end with a line. If that is not all, `err` says
// why.
size_t tl_log_sink_write(struct tl_log_sink *sink, const char *lines, size_t size, struct tl_error *err);
