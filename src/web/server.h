// src/web is the inspector's site. server.c passes each request that http/ has admitted to a route (route.h): state.c,
// frames.c, bags.c, logs.c or past.c. page/ is compiled in.
#pragma once

#include "http/guard.h"

struct tl_web_server;

// Takes `listener`, and borrows the rest. Requests end soon after `cancel_fd` is readable. SIGPIPE must be ignored.
struct tl_web_server *tl_web_server_start(int listener, const struct tl_http_guard *guard, int cancel_fd,
                                          struct tl_error *err);
// Once `cancel_fd` is readable.
void tl_web_server_stop(struct tl_web_server *server);
