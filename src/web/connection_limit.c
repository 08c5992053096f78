#include "web/connection_limit.h"

#include <sys/socket.h>

static void unseat(struct tl_lobby *lobby, int socket)
{
    size_t kept = 0;
    for (size_t i = 0; i < lobby->count; i++)
        if (lobby->sockets[i] != socket)
            lobby->sockets[kept++] = lobby->sockets[i];
    lobby->count = kept;
}

void tl_lobby_enter(struct tl_lobby *lobby, int socket)
{
    pthread_mutex_lock(&lobby->lock);
    unseat(lobby, socket);
    if (lobby->count == TL_LOBBY_SEATS) {
        shutdown(lobby->sockets[0], SHUT_RDWR);
        unseat(lobby, lobby->sockets[0]);
    }
    lobby->sockets[lobby->count++] = socket;
    pthread_mutex_unlock(&lobby->lock);
}

void tl_lobby_leave(struct tl_lobby *lobby, int socket)
{
    pthread_mutex_lock(&lobby->lock);
    unseat(lobby, socket);
    pthread_mutex_unlock(&lobby->lock);
}
