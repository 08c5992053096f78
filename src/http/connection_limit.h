// Limits the connections that are idle or unauthenticated. Past the limit the oldest is shut down, so that they cannot
// keep new clients out. Any thread.
#pragma once

#include <pthread.h>
#include <stddef.h>

#define TL_MAX_IDLE 64

// Starts zeroed, but for the lock.
struct tl_idle_set {
    pthread_mutex_t lock;
    int sockets[TL_MAX_IDLE]; // the oldest first
    size_t count;
};

// Borrows `socket` until it is removed.
void tl_idle_add(struct tl_idle_set *idle, int socket);
// Accepts one that is not there.
void tl_idle_remove(struct tl_idle_set *idle, int socket);
