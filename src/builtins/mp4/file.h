// One fragmented MP4 file. It plays up to its last whole fragment, whatever happens next.
#pragma once

#include <limits.h>

#include "mp4/retention.h"
#include "tracks/tracks.h"

struct tl_mp4_file;

struct tl_mp4_stream {
    const char *name;
    const struct tl_sample *first; // a sync point, and the first that will be written
};

// What a closed file holds.
struct tl_mp4_summary {
    char path[PATH_MAX]; // empty when nothing could be written, and the file was removed
    int64_t start_ns, end_ns;
    bool was_deleted; // by someone else, and then `path` is empty too
    int64_t lost;     // samples that it took and could not keep
};

// `pattern` is as in recording_path.h. The file is marked as one of `retention`'s.
struct tl_mp4_file *tl_mp4_file_open(const char *pattern, struct tl_retention *retention,
                                     const struct tl_mp4_stream *streams, int count, struct tl_error *err);

const char *tl_mp4_file_path(const struct tl_mp4_file *file);

// Whether someone had deleted it, or its folder, when it was last written to.
bool tl_mp4_file_is_deleted(const struct tl_mp4_file *file);

// The time of the file's start. Audio that begins just before it must be written before anything else.
int64_t tl_mp4_file_start_ns(const struct tl_mp4_file *file);

// Adds to the fragment in memory, which is written out once it is long enough. After a failure, only close the file.
int tl_mp4_file_write(struct tl_mp4_file *file, int stream, const struct tl_sample *sample, struct tl_error *err);

// When the oldest sample that is only in memory arrived, or INT64_MAX.
int64_t tl_mp4_file_pending_since(const struct tl_mp4_file *file);

// Writes the fragment out now.
int tl_mp4_file_flush(struct tl_mp4_file *file, struct tl_error *err);

// Frees `file` and fills `summary`, even when it fails. It does fail if any earlier call did.
int tl_mp4_file_close(struct tl_mp4_file *file, struct tl_mp4_summary *summary, struct tl_error *err);
