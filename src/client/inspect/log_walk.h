// Reading a log source's files as one run of lines, while they grow, are rotated, and are joined by later loads'.
// A file is known by its inode, since rotation changes its name.
#pragma once

#include "client/inspect/log_lines.h"
#include "client/inspect/log_source.h"

// Starts as TL_LOG_WALK_INIT.
struct tl_log_walk {
    const struct tl_log_source *source;
    int cancel_fd;
    int64_t since_ns; // wall-clock; reach back through every load to then. 0 for the latest load alone

    struct tl_log_files files; // as last listed
    size_t first;              // the one to begin with
    struct tl_log_file last;   // the last one at the start, with its size then

    struct tl_log_file file; // the one that is open
    uint64_t part_before;    // the highest numbered part of its load that came before it
    struct tl_log_lines lines;
    struct tl_log_lines earlier; // the load before, whose nodes may still be saying goodbye
};

#define TL_LOG_WALK_INIT(the_source, cancel, since)                                                                    \
    (struct tl_log_walk)                                                                                               \
    {                                                                                                                  \
        .source = (the_source), .cancel_fd = (cancel), .since_ns = (since), .lines.fd = -1, .earlier.fd = -1           \
    }

// Goes to the first line.
int tl_log_walk_start(struct tl_log_walk *walk, struct tl_error *err);
void tl_log_walk_close(struct tl_log_walk *walk);

#define TL_AUTO_LOG_WALK __attribute__((cleanup(tl_log_walk_close)))

// Right after the start: visits the lines last first, and stays at the one where the visitor returned 1.
int tl_log_walk_back(struct tl_log_walk *walk, struct tl_line_visitor visitor, struct tl_error *err);
// Right after the start: goes past the last whole line.
int tl_log_walk_skip(struct tl_log_walk *walk, struct tl_error *err);
// Visits the lines from here to where the log ended at the start.
int tl_log_walk_read(struct tl_log_walk *walk, struct tl_line_visitor visitor, struct tl_error *err);
// Visits the lines from here on, and sleeps until there are more.
int tl_log_walk_follow(struct tl_log_walk *walk, struct tl_line_visitor visitor, struct tl_error *err);
