// Reaching the joined server, and saying why not. `joined` is the object of wire/joined.h.
#pragma once

#include <jansson.h>
#include <nats/nats.h>
#include <tatolab/error.h>

// The servers, the login, TLS, a time limit on connecting, and sending at once. The caller adds how to reconnect, and
// destroys it. NULL on failure, as when a file cannot be read.
natsOptions *tl_connect_options(const json_t *joined, struct tl_error *err);

// Says what `status` means to a person, and what to do. Call it on the thread where connecting failed, before any
// other call of libnats. The text names the server and holds no password. Returns -1.
int tl_connect_fail(const json_t *joined, natsStatus status, struct tl_error *err);
