// A descriptor on the loop.
#pragma once

#include <stdbool.h>

#include <uv.h>

struct tl_watch;

// Calls `ready` while `fd` is readable, or has hung up. Borrows `fd`, and makes it non-blocking. NULL on failure.
struct tl_watch *tl_watch_start(uv_loop_t *loop, int fd, void (*ready)(void *owner), void *owner);
// Changes what it waits for.
void tl_watch_set(struct tl_watch *watch, bool readable, bool writable);
// No call follows. Before closing the descriptor. Accepts a pointer to NULL, and leaves one.
void tl_watch_stop(struct tl_watch **watch);
