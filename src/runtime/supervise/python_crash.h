// Finds where a Python process crashed, in the report that faulthandler writes to stderr.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Starts zeroed.
struct tl_python_crash {
    int64_t began_ns;
    bool is_in_crashed_thread, has_users_frame;
    char place[256]; // such as "/home/me/porch/meter.py:12 in process", or empty
};

// A child that shares the process's stderr may have written an earlier one.
bool tl_python_crash_is_recent(const struct tl_python_crash *crash);
// Returns whether the line is part of such a report, and says nothing that the signal and the place do not.
bool tl_python_crash_add_line(struct tl_python_crash *crash, const char *text, size_t size);
