// The conversation of `run`, `dev` and `replay` with the runtime, from the load to the stream's end.
#pragma once

#include <stdbool.h>

#include <jansson.h>

enum tl_session_mode {
    TL_SESSION_RUN,
    TL_SESSION_DEV,
    TL_SESSION_KEPT,   // over once the stream runs
    TL_SESSION_REPLAY, // as TL_SESSION_RUN, but an error in its log makes the exit status 1
};

// Borrows `recipe`. Returns the exit status.
int tl_session(json_t *recipe, enum tl_session_mode mode, bool strict);
