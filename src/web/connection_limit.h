// The connections that have shown no token for what they are doing, or do nothing. When there are too many, the one
// that has waited longest is cut off, so that they cannot keep a newcomer out. Any thread.
#pragma once

#include <pthread.h>
#include <stddef.h>

#define TL_LOBBY_SEATS 64

// Starts as TL_LOBBY_INIT.
struct tl_lobby {
    pthread_mutex_t lock;
    int sockets[TL_LOBBY_SEATS]; // the oldest first
    size_t count;
};

#define TL_LOBBY_INIT                                                                                                  \
    {                                                                                                                  \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                                              \
    }

// Borrows `socket` until it leaves.
void tl_lobby_enter(struct tl_lobby *lobby, int socket);
// Accepts one that is not there.
void tl_lobby_leave(struct tl_lobby *lobby, int socket);
