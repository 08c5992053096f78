#include "runtime/watch.h"

#include <stdlib.h>

#include "base/heap.h"

struct tl_watch {
    uv_poll_t poll;
    int events;
    void (*ready)(void *owner);
    void *owner;
};

static void on_poll(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct tl_watch *watch = poll->data;
    // libuv stops watching on an error, but what the peer sent before it still has to be read.
    if (status < 0)
        uv_poll_start(poll, watch->events, on_poll);
    watch->ready(watch->owner);
}

struct tl_watch *tl_watch_start(uv_loop_t *loop, int fd, void (*ready)(void *owner), void *owner)
{
    struct tl_watch *watch = tl_calloc(1, sizeof *watch);
    if (!watch || uv_poll_init(loop, &watch->poll, fd) < 0) {
        free(watch);
        return NULL;
    }
    watch->poll.data = watch;
    watch->ready = ready;
    watch->owner = owner;
    tl_watch_set(watch, true, false);
    return watch;
}

void tl_watch_set(struct tl_watch *watch, bool readable, bool writable)
{
    int events = (readable ? UV_READABLE : 0) | (writable ? UV_WRITABLE : 0);
    if (events != watch->events)
        uv_poll_start(&watch->poll, events, on_poll);
    watch->events = events;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

void tl_watch_stop(struct tl_watch **watch)
{
    if (*watch)
        uv_close((uv_handle_t *)&(*watch)->poll, on_closed);
    *watch = NULL;
}
