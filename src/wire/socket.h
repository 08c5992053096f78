// Finding the runtime's socket, from both sides.
#pragma once

#include <stdbool.h>

#include <tatolab/error.h>

#define TL_NO_RUNTIME (-2)

// Connects to this user's runtime: in the socket folder, else where the state folder points. Returns the socket,
// TL_NO_RUNTIME (with `err` filled), or -1.
int tl_socket_connect(struct tl_error *err);

// A socket that listens in the open folder `folder`, in place of any that was there. It does not block.
int tl_socket_listen(int folder, struct tl_error *err);

// Whether the process at the other end runs as this user.
bool tl_socket_is_own(int fd);
