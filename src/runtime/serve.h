// The runtime: the daemon that holds every stream. This is all that the command line sees of it.
#pragma once

#include <stdbool.h>

#include <tatolab/error.h>

#define TL_RUNTIME_EXISTS (-2)

// Serves until SIGINT, SIGTERM or SIGHUP, then stops every stream and returns 0. With `on_demand` it also returns once
// it has held nothing for a while. Returns TL_RUNTIME_EXISTS when another holds the lock, or -1; both fill `err`.
// It writes its own log to TL_RUNTIME_LOG_FILE in the state folder, and unless `on_demand` to stderr too.
int tl_runtime_serve(bool on_demand, struct tl_error *err);
