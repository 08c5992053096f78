// The web inspector's HTTP server: a thread for each connection, and nothing to do without one.
#pragma once

#include "web/guard.h"

struct tl_web_server;

// Takes `listener`, and borrows the rest. Requests end soon after `cancel_fd` is readable. SIGPIPE must be ignored.
struct tl_web_server *tl_web_server_start(int listener, const struct tl_web_guard *guard, int cancel_fd,
                                          struct tl_error *err);
// Once `cancel_fd` is readable.
void tl_web_server_stop(struct tl_web_server *server);
