// The operations on this machine's place among others: `join` and `leave` (join.c), and `machines` (machines.c).
// None launches a runtime. They ask the server through the bridge's program, and cancelling does not cut that short.
#pragma once

#include "client/call.h"

// Sends a request of only `op`. The caller owns `*result`, which stays NULL when no runtime is running.
int tl_ask_if_running(const struct tl_call *call, const char *op, json_t **result, struct tl_error *err);

// Asks the server of `joined` (see wire/joined.h) who is there. The caller owns `{"server", "machines"}`; NULL on
// failure.
json_t *tl_machines_discover(const json_t *joined, struct tl_error *err);
