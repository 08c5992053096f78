// The locks that make this the only runtime, and the socket that commands connect to.
#pragma once

#include "runtime/runtime.h"

struct tl_listener;

// Takes the locks and listens. Returns 0, TL_RUNTIME_EXISTS or -1; `*listener` is to be closed in any case.
int tl_listener_open(struct tl_listener **listener, struct tl_runtime *runtime, struct tl_error *err);
// Accepts no more connections. The locks stay, so that the next runtime waits for this one's streams to stop.
void tl_listener_close(struct tl_listener *listener);
// After the loop has ended. Accepts NULL.
void tl_listener_free(struct tl_listener *listener);

void tl_listener_reconcile(struct tl_listener *listener);
