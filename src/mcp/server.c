// One thread reads and writes, and waits for nothing but poll, so it hears a cancellation whatever else goes on.
// Each tool call runs on a thread of its own, which shares only its worker with that one.
#include "mcp/server.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/util.h"
#include "client/wait.h"
#include "mcp/call.h"
#include "mcp/session.h"

#define WORKERS 8
#define MAX_UNSENT_BYTES (4 * TL_MIB)
// Once stdin has closed: time for `echo … | tatolab mcp` to get its answer, and less than clients wait before they
// kill.
#define GRACE_NS (1500 * TL_MILLISECOND)

struct worker {
    struct server *server;
    struct tl_mcp_request *request; // NULL when it is free
    pthread_t thread;
    int timer; // the call's cancel descriptor: it goes off at the time limit, or is made to
    bool was_interrupted;
    json_t *result;
    atomic_bool is_done;
};

struct server {
    struct tl_mcp_session session;
    struct worker workers[WORKERS];
    int done_fd;
    size_t sent;        // of `session.out`
    int64_t give_up_ns; // TL_FOREVER while stdin is open
};

static void set_timer(int timer, int64_t after_ns)
{
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {after_ns / TL_SECOND, after_ns % TL_SECOND}}, NULL);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    const struct tl_mcp_request *request = worker->request;
    worker->result = tl_mcp_call(worker->server->session.host, request->tool, request->arguments, worker->timer);
    worker->is_done = true;
    eventfd_write(worker->server->done_fd, 1);
    return NULL;
}

static void start(struct server *server, struct worker *worker, struct tl_mcp_request *request)
{
    *worker = (struct worker){server, request, .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)};
    request->is_taken = true;
    // A load has limits of its own.
    if (worker->timer >= 0 && !request->tool->controls)
        set_timer(worker->timer, TL_MCP_CALL_SECONDS * TL_SECOND);
    if (worker->timer >= 0 && (errno = pthread_create(&worker->thread, NULL, work, worker)) == 0)
        return;
    struct tl_error err;
    tl_fail_errno(&err, "cannot start the call now");
    tl_close(&worker->timer);
    worker->request = NULL;
    tl_mcp_session_finish(&server->session, request, tl_mcp_failure(err.message));
}

static void interrupt(struct worker *worker)
{
    if (worker->request && !worker->was_interrupted)
        set_timer(worker->timer, 1);
    worker->was_interrupted = true;
}

static void collect(struct server *server, struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    tl_close(&worker->timer);
    tl_mcp_session_finish(&server->session, worker->request, worker->result);
    worker->request = NULL;
}

static struct worker *free_worker(struct server *server)
{
    for (size_t i = 0; i < WORKERS; i++)
        if (!server->workers[i].request)
            return &server->workers[i];
    return NULL;
}

static void tend_calls(struct server *server)
{
    for (struct worker *worker = server->workers; worker < server->workers + WORKERS; worker++) {
        if (worker->request && worker->is_done)
            collect(server, worker);
        else if (worker->request && worker->request->is_cancelled)
            interrupt(worker);
    }
    for (struct tl_mcp_request *request = server->session.requests, *next = NULL; request; request = next) {
        next = request->next;
        struct worker *worker = free_worker(server);
        if (!request->is_taken && request->is_cancelled)
            tl_mcp_session_finish(&server->session, request, NULL);
        else if (!request->is_taken && worker)
            start(server, worker, request);
    }
}

static void receive(struct server *server)
{
    char data[16 * TL_KIB];
    ssize_t size = read(STDIN_FILENO, data, sizeof data);
    if (size > 0) {
        tl_mcp_session_feed(&server->session, data, (size_t)size);
    } else if (size == 0 || (errno != EINTR && errno != EAGAIN)) {
        tl_mcp_session_feed(&server->session, "\n", 1);
        server->give_up_ns = tl_now_ns() + GRACE_NS;
    }
}

// Returns 1 to go on. A pipe that polls as writable takes PIPE_BUF bytes without blocking.
static int send_some(struct server *server, struct tl_error *err)
{
    struct tl_buffer *out = &server->session.out;
    ssize_t size = write(STDOUT_FILENO, out->data + server->sent, TL_MIN(out->size - server->sent, (size_t)PIPE_BUF));
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        return errno == EPIPE ? 0 : tl_fail_errno(err, "cannot write to stdout");
    server->sent += (size_t)TL_MAX(size, 0);
    if (server->sent >= out->size / 2) {
        tl_buffer_consume(out, server->sent);
        server->sent = 0;
    }
    // A reader that is still taking answers gets all that are ready.
    if (server->give_up_ns != TL_FOREVER && !server->session.requests)
        server->give_up_ns = tl_now_ns() + GRACE_NS;
    return 1;
}

// Returns 1 to go on.
static int step(struct server *server, int cancel_fd, struct tl_error *err)
{
    tend_calls(server);
    if (server->session.out.failed)
        return tl_fail(err, "out of memory for an answer");
    size_t unsent = server->session.out.size - server->sent;
    bool is_open = server->give_up_ns == TL_FOREVER;
    int64_t left_ns = server->give_up_ns - tl_now_ns();
    if (!is_open && (left_ns <= 0 || (!unsent && !server->session.requests)))
        return 0;

    // A client that does not read is not read either, but its hanging up is still reported.
    struct pollfd fds[] = {{is_open ? STDIN_FILENO : -1, unsent < MAX_UNSENT_BYTES ? POLLIN : 0},
                           {unsent ? STDOUT_FILENO : -1, POLLOUT},
                           {server->done_fd, POLLIN},
                           {cancel_fd, POLLIN}};
    if (poll(fds, TL_LENGTH(fds), is_open ? -1 : (int)(left_ns / TL_MILLISECOND) + 1) < 0)
        return errno == EINTR ? 1 : tl_fail_errno(err, "cannot wait for the client");
    if (fds[3].revents)
        return 0;
    if (fds[2].revents)
        eventfd_read(server->done_fd, &(eventfd_t){0});
    if (fds[0].revents)
        receive(server);
    return fds[1].revents ? send_some(server, err) : 1;
}

int tl_mcp_serve(const struct tl_mcp_host *host, int cancel_fd, struct tl_error *err)
{
    TL_AUTO_CLOSE int done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (done_fd < 0)
        return tl_fail_errno(err, "cannot start to serve");
    struct server server = {.session.host = host, .done_fd = done_fd, .give_up_ns = TL_FOREVER};
    json_object_seed(0); // before there are threads
    int status = 1;
    while (status > 0)
        status = step(&server, cancel_fd, err);

    for (size_t i = 0; i < WORKERS; i++)
        interrupt(&server.workers[i]);
    for (size_t i = 0; i < WORKERS; i++)
        if (server.workers[i].request)
            collect(&server, &server.workers[i]);
    tl_mcp_session_close(&server.session);
    return status;
}
