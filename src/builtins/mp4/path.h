// Where recordings go. A pattern is a path with strftime's fields in it, which are filled in by the local time now.
#pragma once

#include "common/path.h"

// Fails when no file could be made there, or with `needs_space` when the disk is nearly full. Makes nothing.
int tl_mp4_path_check(const char *pattern, bool needs_space, struct tl_error *err);

// Makes a new file and its folders, with a number in its name if that is taken. Returns its descriptor, and its
// absolute `path`.
int tl_mp4_path_create(const char *pattern, char path[PATH_MAX], struct tl_error *err);
