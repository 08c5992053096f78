// Noticing that a project's Python was saved, or one of its C nodes built, once for each time.
//
// Editors save in many ways and steps, so events only say when to look: after they settle, every .py file is read, and
// a change is a change in their names or contents.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>
#include <tatolab/error.h>

// Starts with `fd` at -1, and the rest zeroed.
struct tl_saves {
    int fd;         // call tl_saves_changed when this is readable,
    int64_t due_ns; // and at this time

    const char *project;
    const char *file;
    int64_t stirred_ns; // the first event since the last look, or 0
    uint64_t digest;
    json_t *targets;  // the names of the files that links lead to, as keys
    json_t *programs; // the ctime of each, by its path
    bool has_warned;
    bool takes_any_save;
    bool was_saved; // since then
};

// Borrows both. `file`, absolute or relative to `project`, is watched wherever it is.
int tl_saves_open(struct tl_saves *saves, const char *project, const char *file, struct tl_error *err);
void tl_saves_close(struct tl_saves *saves);

// Also counts it as a save when one of these programs has another ctime than the load saw. Replaces the earlier ones.
void tl_saves_watch_programs(struct tl_saves *saves, json_t *changed_ns);

// Makes the next save count even if it changes nothing.
void tl_saves_take_any(struct tl_saves *saves);

// Whether a save has been completed since it last said so. Never blocks.
bool tl_saves_changed(struct tl_saves *saves);
