// Starting a runtime in the background when there is none, by running this program again as `runtime`.
#pragma once

#include "client/connection.h"

// Connects `connection` to a runtime that has answered. Launches one if none has appeared after `grace_ns`.
int tl_launch_and_connect(struct tl_connection *connection, int64_t grace_ns, struct tl_error *err);
