// Libraries log to stderr whatever the level. This reads the level off the front of such a line.
#pragma once

#include <stdbool.h>

#include <tatolab/log.h>

// The level of a line of stderr: the one that it states if that is below a warning, else TL_WARN. `is_stated` says
// whether it named a level or an exception.
enum tl_level tl_printed_level(const char *text, size_t size, bool *is_stated);
