// Starting a runtime in the background when there is none.
#pragma once

#include "inspect/client.h"

// Connects `client` to a runtime that has answered. Launches one if none has appeared after `grace_ns`.
int tl_launch_and_connect(struct tl_client *client, int64_t grace_ns, struct tl_error *err);
