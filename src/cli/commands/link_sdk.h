#pragma once

#include <tatolab/error.h>

// Links the package into the project's .streamlib/sdk. If the launcher runs and fails, it says why on stderr.
int tl_link_sdk(const char *project, struct tl_error *err);
