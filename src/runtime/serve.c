// The runtime's loop, from its start to its end.
#include "runtime/serve.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/paths.h"
#include "runtime/control/listener.h"
#include "runtime/frames.h"
#include "runtime/inspect/history.h"
#include "runtime/plan/load.h"
#include "runtime/plan/store.h"
#include "runtime/remote/bridge.h"

#define IDLE_EXIT_NS (10 * TL_SECOND)
// How long a stopping runtime waits for commands to read their last messages.
#define FAREWELL_NS TL_SECOND
#define LAUNCHES_PER_TURN 8
// Each log on a disk that hangs takes one.
#define POOL_THREADS 16
#define QUOTED(number) #number
#define TEXT_OF(number) QUOTED(number)

static const int signal_numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};

struct server {
    struct tl_runtime runtime;
    struct tl_listener *listener;
    bool on_demand;
    int64_t idle_since_ns; // 0 while there is something to do
    uv_prepare_t before_waiting;
    uv_timer_t alarm;
    uv_signal_t signals[TL_LENGTH(signal_numbers)];
};

static void begin_stopping(struct server *server, const char *why)
{
    struct tl_runtime *runtime = &server->runtime;
    if (runtime->is_stopping)
        return;
    runtime->is_stopping = true;
    server->idle_since_ns = 0;
    tl_journal_log(runtime->own_log, TL_INFO, "stopping: %s", why);
    tl_listener_close(server->listener);
    tl_loads_cancel(runtime, NULL, NULL);
    TL_EACH(stream, runtime->streams) {
        stream->is_unstored |= stream->store_retry_ns != 0;
        tl_stream_end(stream, "shutdown");
    }
    tl_runtime_mark_dirty(runtime);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;
    if (number == SIGCHLD)
        tl_processes_reap(&server->runtime);
    else
        begin_stopping(server, number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : "SIGHUP");
}

static bool is_busy(const struct tl_runtime *runtime)
{
    if (runtime->is_stopping)
        return runtime->streams || runtime->processes || runtime->loads;
    TL_EACH(stream, runtime->streams)
        if (tl_stream_is_live(stream) || stream->storing || stream->store_retry_ns)
            return true;
    return runtime->loads || runtime->clients || tl_frames_retains_any(runtime->frames);
}

static bool has_unsent_messages(const struct tl_runtime *runtime)
{
    TL_EACH(client, runtime->clients)
        if (client->peer.channel.backlog && !client->peer.has_send_failed)
            return true;
    return false;
}

static void reconcile_ending(struct server *server)
{
    struct tl_runtime *runtime = &server->runtime;
    if (is_busy(runtime) || (!runtime->is_stopping && !server->on_demand)) {
        server->idle_since_ns = 0;
        return;
    }
    server->idle_since_ns = server->idle_since_ns ? server->idle_since_ns : runtime->now_ns;
    if (!runtime->is_stopping && tl_runtime_is_due(runtime, server->idle_since_ns + IDLE_EXIT_NS))
        begin_stopping(server, "it has held nothing for 10 s");
    else if (runtime->is_stopping &&
             (!has_unsent_messages(runtime) || tl_runtime_is_due(runtime, server->idle_since_ns + FAREWELL_NS)))
        uv_stop(&runtime->loop);
}

static void on_alarm(uv_timer_t *alarm)
{
    struct server *server = alarm->data;
    tl_runtime_mark_dirty(&server->runtime);
}

static void set_alarm(struct server *server)
{
    const struct tl_runtime *runtime = &server->runtime;
    uv_update_time(&server->runtime.loop);
    int64_t left = runtime->alarm_ns - tl_now_ns();
    if (runtime->alarm_ns == INT64_MAX)
        uv_timer_stop(&server->alarm);
    else
        uv_timer_start(&server->alarm, on_alarm, left > 0 ? (uint64_t)(left / TL_MILLISECOND + 1) : 0, 0);
}

static void reconcile(uv_prepare_t *handle)
{
    struct server *server = handle->data;
    struct tl_runtime *runtime = &server->runtime;
    bool was_stirred = runtime->is_dirty;
    runtime->launches_left = LAUNCHES_PER_TURN;
    tl_heap_keep_reserve();
    while (runtime->is_dirty) {
        runtime->is_dirty = false;
        runtime->now_ns = tl_now_ns();
        runtime->alarm_ns = INT64_MAX;
        tl_listener_reconcile(server->listener);
        tl_clients_reconcile(runtime);
        tl_loads_reconcile(runtime);
        tl_streams_reconcile(runtime);
        tl_history_reconcile(runtime);
        tl_frames_reconcile(runtime->frames);
        reconcile_ending(server);
    }
    if (was_stirred)
        set_alarm(server);
    tl_journals_flush(runtime);
}

// Each node costs the runtime about ten.
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    // Nodes inherit it, and some programs close every descriptor up to it.
    limit.rlim_cur = TL_MAX(limit.rlim_cur, TL_MIN(limit.rlim_max, (rlim_t)65536));
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void *wait_for_lock(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

// libuv aborts when it cannot start its threads, so as many are tried first.
static int check_threads(struct tl_error *err)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t threads[POOL_THREADS];
    size_t count = 0;
    pthread_mutex_lock(&lock);
    while (count < POOL_THREADS && (errno = pthread_create(&threads[count], NULL, wait_for_lock, &lock)) == 0)
        count++;
    int result = count == POOL_THREADS ? 0
                                       : tl_fail_errno(err, "cannot start the runtime's %d threads%s", POOL_THREADS,
                                                       tl_spawn_advice(errno));
    pthread_mutex_unlock(&lock);
    while (count)
        pthread_join(threads[--count], NULL);
    return result;
}

static int start_handles(struct server *server, struct tl_error *err)
{
    uv_loop_t *loop = &server->runtime.loop;
    server->alarm.data = server->before_waiting.data = server;
    uv_timer_init(loop, &server->alarm);
    uv_prepare_init(loop, &server->before_waiting);
    uv_prepare_start(&server->before_waiting, reconcile);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < TL_LENGTH(signal_numbers); i++) {
        struct sigaction inherited;
        sigaction(signal_numbers[i], NULL, &inherited);
        if (signal_numbers[i] == SIGHUP && inherited.sa_handler == SIG_IGN)
            continue; // nohup
        server->signals[i].data = server;
        if (uv_signal_init(loop, &server->signals[i]) < 0 ||
            uv_signal_start(&server->signals[i], on_signal, signal_numbers[i]) < 0)
            return tl_fail(err, "cannot listen for signals");
    }
    return 0;
}

static int start(struct server *server, struct tl_error *err)
{
    struct tl_runtime *runtime = &server->runtime;
    char state[PATH_MAX];
    tl_make_id(runtime->id, 'R');
    tl_own_program(state, NULL); // before an upgrade can move it
    raise_descriptor_limit();
    setenv("UV_THREADPOOL_SIZE", TEXT_OF(POOL_THREADS), false);
    if (check_threads(err) < 0 || tl_state_folder(state, err) < 0 || start_handles(server, err) < 0 ||
        !(runtime->frames = tl_frames_create(runtime, err)))
        return -1;
    runtime->own_log = tl_journal_open(runtime, state, NULL, NULL);
    if (runtime->own_log)
        runtime->own_log->echoes = !server->on_demand;
    int result = tl_listener_open(&server->listener, runtime, err);
    if (result < 0)
        return result;
    if (!(runtime->bridge = tl_bridge_process_create(runtime, err)))
        return -1;
    tl_journal_log(runtime->own_log, TL_INFO, "runtime %s started on %s: Tatolab " TL_VERSION ", process %d",
                   runtime->id, runtime->machine, getpid());
    tl_runtime_mark_dirty(runtime);
    return tl_store_restore(runtime, err);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void finish(struct server *server)
{
    struct tl_runtime *runtime = &server->runtime;
    tl_listener_close(server->listener);
    TL_EACH(client, runtime->clients)
        tl_peer_close(&client->peer);
    tl_clients_reconcile(runtime);
    uv_walk(&runtime->loop, close_handle, NULL);
    tl_journal_close(runtime->own_log);
    runtime->own_log = NULL;
    // Until the logs are written, and the pool threads are done.
    do {
        tl_journals_flush(runtime);
        uv_run(&runtime->loop, UV_RUN_DEFAULT);
    } while (runtime->journals);
    tl_bridge_process_destroy(runtime->bridge);
    tl_frames_destroy(runtime->frames);
    tl_listener_free(server->listener);
    uv_loop_close(&runtime->loop);
}

int tl_runtime_serve(bool on_demand, struct tl_error *err)
{
    struct server server = {.on_demand = on_demand};
    json_set_alloc_funcs(tl_malloc, free);
    uv_replace_allocator(tl_malloc, tl_realloc, tl_calloc, free);
    int result = uv_loop_init(&server.runtime.loop);
    if (result < 0)
        return tl_fail(err, "cannot start the runtime's loop: %s", uv_strerror(result));
    result = start(&server, err);
    if (result == 0)
        uv_run(&server.runtime.loop, UV_RUN_DEFAULT);
    finish(&server);
    return result;
}
