// The way in: the locks that make this the only runtime, and the socket that commands connect to.
#pragma once

#include "runtime/runtime.h"

struct tl_door;

// Takes the locks and listens. Returns 0, TL_RUNTIME_EXISTS or -1; `*door` is to be closed in any case.
int tl_door_open(struct tl_door **door, struct tl_runtime *runtime, struct tl_error *err);
// Lets no one else in. The locks stay, so that the next runtime waits for this one's streams to stop.
void tl_door_shut(struct tl_door *door);
// After the loop has ended. Accepts NULL.
void tl_door_free(struct tl_door *door);

void tl_door_settle(struct tl_door *door);
