// Noticing that a project's Python was saved, once for each save.
//
// Editors save in many ways and steps, so events only say when to look: after they settle, every .py file is read, and
// a change is a change in their names or contents.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>
#include <tatolab/error.h>

// Starts with `fd` at -1, and the rest zeroed.
struct tl_watch {
    int fd;         // call tl_watch_changed when this is readable,
    int64_t due_ns; // and at this time

    const char *project;
    const char *file;
    int64_t stirred_ns; // the first event since the last look, or 0
    uint64_t digest;
    json_t *targets; // the names of the files that links lead to, as keys
    bool has_warned;
};

// Borrows both. `file`, absolute or relative to `project`, is watched wherever it is.
int tl_watch_open(struct tl_watch *watch, const char *project, const char *file, struct tl_error *err);
void tl_watch_close(struct tl_watch *watch);

// Whether a save has been completed since it last said so. Never blocks.
bool tl_watch_changed(struct tl_watch *watch);
