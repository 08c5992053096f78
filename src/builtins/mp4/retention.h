// Deletes a sink's old files, on a thread of its own.
//
// A list of files would have to survive kills and full disks, and could not tell that one had been replaced. So each
// file carries a mark instead, made of its sink's address and its own name. A file that is renamed, copied or replaced
// no longer has the right one.
#pragma once

#include <tatolab/tatolab.h>

struct tl_retention;

// Borrows `pattern`. A limit of 0 is none. NULL on failure.
struct tl_retention *tl_retention_start(struct tl_context *ctx, const char *pattern, int64_t keep_ns,
                                        int64_t keep_bytes, struct tl_error *err);
// Finishes what is due, for that long at most, and frees it.
void tl_retention_stop(struct tl_retention *self, int64_t patience_ns);

// What the header of the file at `path` has to hold.
struct tl_retention_mark {
    char text[64];
};
struct tl_retention_mark tl_retention_mark(const struct tl_retention *self, const char *path);

// Names the file that is being written, which is never deleted, or with "" none. Then the limits are checked.
void tl_retention_note_open(struct tl_retention *self, const char *path);
