// The failures that callers tell apart, beside -1 and TL_NO_RUNTIME. Each comes with its error filled.
#pragma once

#include "wire/socket.h"

enum {
    TL_CANCELLED = TL_NO_RUNTIME - 1,       // the cancel descriptor became readable, or the caller wants no more
    TL_RUNTIME_LOST = TL_NO_RUNTIME - 2,    // the connection closed
    TL_REFUSED = TL_NO_RUNTIME - 3,         // the runtime answered with an error
    TL_BAD_ARGUMENTS = TL_NO_RUNTIME - 4,   // nothing was tried
    TL_FAILURE_EMITTED = TL_NO_RUNTIME - 5, // an item has said all of it, of which the error may hold only the start
};
