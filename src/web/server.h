// src/web is the inspector's HTTP server, with a thread for each connection. server.c checks a request with guard.h,
// and passes it to a route (route.h): state.c, frames.c, bags.c or logs.c. files.c serves page/.
#pragma once

#include "web/guard.h"

struct tl_web_server;

// Takes `listener`, and borrows the rest. Requests end soon after `cancel_fd` is readable. SIGPIPE must be ignored.
struct tl_web_server *tl_web_server_start(int listener, const struct tl_web_guard *guard, int cancel_fd,
                                          struct tl_error *err);
// Once `cancel_fd` is readable.
void tl_web_server_stop(struct tl_web_server *server);
