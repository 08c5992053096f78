// Paths as users write them in a config.
#pragma once

#include <limits.h>

#include <tatolab/tatolab.h>

// Copies `text`, with a leading `~` or `~user` expanded as a shell would. Main thread only.
int tl_path_expand(const char *text, char path[PATH_MAX], struct tl_error *err);
