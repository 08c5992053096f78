// The operations that load streams and control them.
//
// `run` and `dev` (run.c) and `replay` (replay.c) turn their arguments into a recipe (recipe.c). A session (session.c)
// launches a runtime if it must (launch.c), loads the recipe and stays until the stream ends; in `dev` it reloads at
// each save (file_watcher.c). control.c has `stop`, `start` and the like, and stored.c does those with no runtime.
#pragma once

#include "client/call.h"

enum tl_session_mode {
    TL_SESSION_RUN,
    TL_SESSION_DEV,
    TL_SESSION_KEPT,   // over once the stream runs, with the runtime's reply as the result
    TL_SESSION_REPLAY, // as TL_SESSION_RUN, but it fails if the stream logged an error
};

// Takes `recipe`; NULL is a failure that `err` holds. Emits `{"records"}` of the stream's log, and `{"error"}` for a
// load or a stream that failed. Cancelling ends an attached stream, which is no failure.
int tl_session_run(struct tl_call *call, json_t *recipe, enum tl_session_mode mode, struct tl_error *err);

// Stops or removes a kept stream while no runtime runs, so that it does not come back with the next one.
int tl_stored_stop(const char *name, bool removes, struct tl_error *err);
