#include "runtime/control/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/heap.h"
#include "base/paths.h"
#include "runtime/control/client.h"
#include "runtime/log/journal.h"
#include "runtime/serve.h"
#include "wire/socket.h"

// Longer than a runtime takes to stop its streams.
#define WAIT_FOR_PREDECESSOR_NS (15 * TL_SECOND)
#define PAUSE_WITHOUT_DESCRIPTORS_NS (100 * TL_MILLISECOND)

struct place {
    char path[PATH_MAX];
    int folder, lock;
};

struct tl_listener {
    struct tl_runtime *runtime;
    struct place state, sockets;
    const struct place *in_use;
    int listener, deletions;
    struct tl_watch *listening, *watching;
    int64_t resume_ns;
};

static bool is_served(void)
{
    TL_AUTO_CLOSE int fd = tl_socket_connect(NULL);
    return fd >= 0;
}

// Whoever has the lock and does not answer is starting or stopping, and either is soon over.
static int claim(struct place *place, struct tl_error *err)
{
    place->folder = tl_open_private_folder(place->path, true, err);
    if (place->folder < 0)
        return -1;
    place->lock = openat(place->folder, TL_LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (int64_t give_up = tl_now_ns() + WAIT_FOR_PREDECESSOR_NS; flock(place->lock, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK)
            return tl_fail_errno(err, "cannot lock %s/" TL_LOCK_FILE, place->path);
        if (is_served()) {
            tl_fail(err, "a runtime is running already: `tatolab streams --json` shows its process");
            return TL_RUNTIME_EXISTS;
        }
        if (tl_now_ns() > give_up)
            return tl_fail(err, "another runtime holds %s/" TL_LOCK_FILE " and does not answer: end it", place->path);
        usleep(10 * 1000);
    }
    return 0;
}

static void on_connection(void *owner)
{
    struct tl_listener *listener = owner;
    TL_AUTO_CLOSE int fd = accept4(listener->listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0 && tl_socket_is_own(fd)) {
        tl_client_accept(listener->runtime, tl_take_fd(&fd));
    } else if (fd < 0 && errno != EAGAIN) {
        // The socket stays readable, so trying again at once would spin.
        tl_watch_set(listener->listening, false, false);
        listener->resume_ns = tl_now_ns() + PAUSE_WITHOUT_DESCRIPTORS_NS;
        tl_runtime_mark_dirty(listener->runtime);
    }
}

static void stop_listening(struct tl_listener *listener)
{
    tl_watch_stop(&listener->watching);
    tl_close(&listener->deletions);
    tl_watch_stop(&listener->listening);
    tl_close(&listener->listener);
    listener->resume_ns = 0;
}

static int listen_in(struct tl_listener *listener, const struct place *place, struct tl_error *err)
{
    // First, so that a command which finds the socket by the pointer never finds an old one.
    unlinkat(listener->state.folder, TL_POINTER_FILE, 0);
    if (symlinkat(place->path, listener->state.folder, TL_POINTER_FILE) < 0)
        tl_journal_log(listener->runtime->own_log, TL_WARN,
                       "cannot write %s/" TL_POINTER_FILE ": commands need this runtime's XDG_RUNTIME_DIR to find it",
                       listener->state.path);
    listener->in_use = place;
    listener->listener = tl_socket_listen(place->folder, err);
    if (listener->listener < 0)
        return tl_fail(err, "in %s: %s", place->path, err->message);
    listener->listening = tl_watch_start(&listener->runtime->loop, listener->listener, on_connection, listener);
    return listener->listening ? 0 : tl_fail(err, "cannot watch the control socket");
}

// logind empties XDG_RUNTIME_DIR at the last logout, and cleaners empty /tmp. The streams must stay within reach.
static void on_deletion(void *owner)
{
    struct tl_listener *listener = owner;
    struct tl_error err;
    char events[4096];
    while (read(listener->deletions, events, sizeof events) > 0)
        continue;
    if (faccessat(listener->sockets.folder, TL_SOCKET_FILE, F_OK, 0) == 0)
        return;
    stop_listening(listener);
    if (listen_in(listener, &listener->state, &err) < 0)
        tl_journal_log(listener->runtime->own_log, TL_ERROR, "the control socket was deleted: %s", err.message);
    else
        tl_journal_log(listener->runtime->own_log, TL_WARN, "the control socket was deleted: the new one is in %s",
                       listener->state.path);
}

static void watch_for_deletion(struct tl_listener *listener)
{
    listener->deletions = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (listener->deletions >= 0 && inotify_add_watch(listener->deletions, listener->sockets.path, IN_DELETE) >= 0)
        listener->watching = tl_watch_start(&listener->runtime->loop, listener->deletions, on_deletion, listener);
}

// `su` and cron can leave XDG_RUNTIME_DIR naming a folder that is gone, or that is another user's.
static void choose_socket_folder(char path[PATH_MAX])
{
    tl_socket_folder(path);
    if (tl_make_folders(path, 0700, NULL) < 0)
        tl_fallback_socket_folder(path);
}

int tl_listener_open(struct tl_listener **listener, struct tl_runtime *runtime, struct tl_error *err)
{
    struct tl_listener *self = *listener = tl_malloc(sizeof *self);
    if (!self)
        return tl_fail_errno(err, "cannot start the runtime");
    const struct place nowhere = {.folder = -1, .lock = -1};
    *self =
        (struct tl_listener){.runtime = runtime, .state = nowhere, .sockets = nowhere, .listener = -1, .deletions = -1};
    int result = tl_state_folder(self->state.path, err) < 0 ? -1 : claim(&self->state, err);
    if (result < 0)
        return result;
    choose_socket_folder(self->sockets.path);
    if (strcmp(self->sockets.path, self->state.path) == 0)
        return listen_in(self, &self->state, err);
    if ((result = claim(&self->sockets, err)) < 0 || (result = listen_in(self, &self->sockets, err)) < 0)
        return result;
    watch_for_deletion(self);
    return 0;
}

void tl_listener_close(struct tl_listener *listener)
{
    if (!listener || listener->listener < 0)
        return;
    stop_listening(listener);
    unlinkat(listener->in_use->folder, TL_SOCKET_FILE, 0);
}

void tl_listener_free(struct tl_listener *listener)
{
    if (!listener)
        return;
    tl_close(&listener->sockets.lock);
    tl_close(&listener->sockets.folder);
    tl_close(&listener->state.lock);
    tl_close(&listener->state.folder);
    free(listener);
}

void tl_listener_reconcile(struct tl_listener *listener)
{
    if (listener->resume_ns && tl_runtime_is_due(listener->runtime, listener->resume_ns)) {
        listener->resume_ns = 0;
        tl_watch_set(listener->listening, true, false);
    }
}
