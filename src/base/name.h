// The names of machines, streams, nodes and ports.
#pragma once

#include <tatolab/api.h>

// The room that a name takes, its terminator included.
#define TL_NAME_SIZE 64

// Normalizes UTF-8 `text`: lower case, accents dropped, `a-z 0-9 _ - . ~` kept, any other run one `-`, cut to fit.
TL_API void tl_name_cast(const char *text, char name[TL_NAME_SIZE]);
