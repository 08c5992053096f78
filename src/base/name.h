// The names of machines, streams, nodes and ports.
#pragma once

#include <stdbool.h>

#include <tatolab/api.h>

// The room that a name takes, its terminator included.
#define TL_NAME_SIZE 64

// Normalizes UTF-8 `text`. Latin letters become lower case and lose their accents. Other letters, digits and `_-.~` are
// kept, and any other run becomes one `-`. It is cut to fit.
TL_API void tl_name_cast(const char *text, char name[TL_NAME_SIZE]);

// Whether `former` is how `name` was spelled when names were ASCII, and each run of other letters became `-`. Kept
// streams and users' scripts may still have that spelling.
TL_API bool tl_name_was(const char *name, const char *former);

// Whether they are equal, or one is the other's former spelling.
TL_API bool tl_name_is_same(const char *name, const char *other);
