// Cuts what a process prints on one descriptor into lines for the log, and thins its progress bars.
#pragma once

#include <uv.h>

#include "base/secrets.h"

struct tl_printed_hooks {
    // Without its line break. A state of a progress bar comes without its control codes too.
    void (*on_line)(void *owner, const char *text, size_t size, bool is_progress);
    // What a line must not be cut in. May return NULL.
    const struct tl_secrets *(*secrets)(const void *owner);
};

// Set the first three, and zero the rest. It must not move while in use.
struct tl_printed {
    uv_loop_t *loop;
    const struct tl_printed_hooks *hooks;
    void *owner;

    struct tl_buffer rest;   // what no line break or cursor movement has ended yet
    struct tl_bars *bars;    // NULL unless a bar is being drawn
    int64_t progress_due_ns; // when a bar may next be shown
};

void tl_printed_add(struct tl_printed *printed, const char *data, size_t size);
// Hands over all that is held back, and frees it.
void tl_printed_end(struct tl_printed *printed);

// Copies `text` without its ANSI sequences and backspaces, to room for `size` bytes. Returns how many are left.
size_t tl_printed_strip(const char *text, size_t size, char *to);
