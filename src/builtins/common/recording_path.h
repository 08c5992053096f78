// Where recordings go. A pattern is a path with strftime's fields in it, which are filled in by the local time now.
#pragma once

#include "common/path.h"

enum tl_recording_kind {
    TL_RECORDING_MP4,
    TL_RECORDING_WAV,
};

// Fails when no file could be made there, or with `needs_space` when the disk is nearly full. Makes nothing.
int tl_recording_path_check(const char *pattern, enum tl_recording_kind kind, bool needs_space, struct tl_error *err);

// Where a pattern's files can be: the absolute `folder` that they all share, with a slash at its end, and a pattern for
// glob(3) that matches at least all of them.
int tl_recording_path_locate(const char *pattern, char folder[PATH_MAX], char wildcard[2 * PATH_MAX],
                             struct tl_error *err);

// Makes a new file and its folders, with a number in its name if that is taken. Returns its descriptor, and its
// absolute `path`.
int tl_recording_path_create(const char *pattern, char path[PATH_MAX], struct tl_error *err);
