// Starting a runtime in the background when there is none.
#pragma once

#include "client/connection.h"

// Connects `connection` to a runtime that has answered. Launches one if none has appeared after `grace_ns`.
int tl_launch_and_connect(struct tl_connection *connection, int64_t grace_ns, struct tl_error *err);

// Sends a request of only `op`. The caller owns `*result`, which stays NULL when no runtime is running.
int tl_ask_if_running(const char *op, json_t **result, struct tl_error *err);
