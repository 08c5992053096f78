// The file watcher of `dev`: reports each save of a project's Python, and each build of one of its C nodes, once.
//
// Editors save in many ways and steps, so inotify events are only debounced into a scan. That reads every .py file, and
// a change is a change in their names or contents.
#pragma once

#include "client/call.h"

// Set the first three, which it borrows, and `fd` to -1. Zero the rest.
struct tl_watcher {
    const struct tl_call *call; // gets its warnings
    const char *project;
    const char *file; // absolute or relative to `project`, and watched wherever it is

    int fd;         // call tl_watcher_changed when this is readable,
    int64_t due_ns; // and at this time

    int64_t first_event_ns; // since the last scan, or 0
    uint64_t digest;
    json_t *targets;  // the names of the files that links lead to, as keys
    json_t *programs; // the ctime of each, by its path
    bool has_warned;
    bool accepts_any_save;
    bool was_saved; // since then
};

int tl_watcher_open(struct tl_watcher *watcher, struct tl_error *err);
void tl_watcher_close(struct tl_watcher *watcher);

// Also counts it as a save when one of these programs has another ctime than the load saw. Replaces the earlier ones.
void tl_watcher_watch_programs(struct tl_watcher *watcher, json_t *changed_ns);

// Makes the next save count even if it changes nothing.
void tl_watcher_accept_any_save(struct tl_watcher *watcher);

// Whether a save has been completed since it last said so. Never blocks.
bool tl_watcher_changed(struct tl_watcher *watcher);
