#include "http/connection_limit.h"

#include <sys/socket.h>

static void forget(struct tl_idle_set *idle, int socket)
{
    size_t kept = 0;
    for (size_t i = 0; i < idle->count; i++)
        if (idle->sockets[i] != socket)
            idle->sockets[kept++] = idle->sockets[i];
    idle->count = kept;
}

void tl_idle_add(struct tl_idle_set *idle, int socket)
{
    pthread_mutex_lock(&idle->lock);
    forget(idle, socket);
    if (idle->count == TL_MAX_IDLE) {
        shutdown(idle->sockets[0], SHUT_RDWR);
        forget(idle, idle->sockets[0]);
    }
    idle->sockets[idle->count++] = socket;
    pthread_mutex_unlock(&idle->lock);
}

void tl_idle_remove(struct tl_idle_set *idle, int socket)
{
    pthread_mutex_lock(&idle->lock);
    forget(idle, socket);
    pthread_mutex_unlock(&idle->lock);
}
