#include "web/server.h"

#include <stdatomic.h>
#include <string.h>

#include "base/util.h"
#include "web/connection_limit.h"
#include "web/listener.h"
#include "web/route.h"

// Above the idle limit plus the routes' limits, to leave room for connections that are still closing.
#define MAX_CONNECTIONS 512u
#define IDLE_SECONDS 20u
// Browsers send every cookie of localhost, whichever program set it.
#define HEADER_BYTES (64 * TL_KIB)
#define SEND_BUFFER_BYTES (256 * 1024)

static const struct tl_web_route *const routes[] = {
    &tl_web_state_route, &tl_web_findings_route, &tl_web_thumbnail_route, &tl_web_frame_route,
    &tl_web_bags_route,  &tl_web_logs_route,     &tl_web_metrics_route,
};

static const char *const headers[][2] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
                                "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
};

struct tl_web_server {
    struct MHD_Daemon *daemon;
    const struct tl_web_guard *guard;
    struct tl_caller caller;
    struct tl_idle_set idle;
    atomic_uint in_flight[TL_LENGTH(routes)];
};

// One request, from its headers to its last byte.
struct transaction {
    struct tl_web_server *server;
    struct MHD_Connection *connection;
    atomic_uint *counted_in; // or NULL
};

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static const char *header(const struct transaction *txn, const char *name)
{
    return MHD_lookup_connection_value(txn->connection, MHD_HEADER_KIND, name);
}

// NULL for an empty one too, as a form sends for a filter that is not set.
static const char *argument(const struct transaction *txn, const char *name)
{
    const char *text = MHD_lookup_connection_value(txn->connection, MHD_GET_ARGUMENT_KIND, name);
    return text && *text ? text : NULL;
}

static json_t *read_arguments(const struct transaction *txn, const struct tl_option *options, struct tl_error *err)
{
    json_auto_t *given = json_object();
    for (const struct tl_option *option = options; option->name; option++) {
        const char *text = argument(txn, option->name);
        if (!text)
            continue;
        json_t *value = option->type == TL_OPTION_FLAG
                            ? json_boolean(strcmp(text, "0") != 0 && strcmp(text, "false") != 0)
                            : tl_option_parse(option, text, err);
        if (!value)
            return NULL;
        json_object_set_new(given, option->name, value);
    }
    return tl_options_complete(options, given, err);
}

// This and the next two return the status of a refusal, with `err` filled, or 0.
static unsigned run_route(struct transaction *txn, size_t index, struct tl_web_request *request, struct tl_error *err)
{
    const struct tl_web_route *route = routes[index];
    atomic_uint *in_flight = &txn->server->in_flight[index];
    if (atomic_fetch_add(in_flight, 1) >= route->limit) {
        atomic_fetch_sub(in_flight, 1);
        tl_fail(err, "%u requests for %s are under way, which is the limit. Close a tab, or try again", route->limit,
                route->path);
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    }
    txn->counted_in = in_flight;
    tl_idle_remove(&txn->server->idle, request->socket);

    json_auto_t *arguments = read_arguments(txn, route->options ? route->options : &(struct tl_option){0}, err);
    request->call = (struct tl_call){&txn->server->caller, arguments, arguments};
    // Time spent answering must not count as the client's idle time.
    MHD_set_connection_option(txn->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0u);
    int status = arguments ? route->answer(request, err) : -1;
    MHD_set_connection_option(txn->connection, MHD_CONNECTION_OPTION_TIMEOUT, IDLE_SECONDS);
    return status < 0 ? MHD_HTTP_BAD_REQUEST : 0;
}

static unsigned dispatch(struct transaction *txn, const char *path, struct tl_web_request *request,
                         struct tl_error *err)
{
    for (size_t i = 0; i < TL_LENGTH(routes); i++) {
        if (strcmp(path, routes[i]->path) != 0)
            continue;
        if (tl_web_has_token(txn->server->guard, header(txn, "Authorization"), argument(txn, "token")))
            return run_route(txn, i, request, err);
        tl_fail(err, "the token is missing or wrong. Open the address that `tatolab ui` printed, or send its token as "
                     "`Authorization: Bearer`");
        return MHD_HTTP_UNAUTHORIZED;
    }
    if (tl_web_reply_file(request, path))
        return 0;
    tl_fail(err, "there is no such page. The inspector is at /, and the metrics at /metrics");
    return MHD_HTTP_NOT_FOUND;
}

static bool is_endless(const char *path)
{
    for (size_t i = 0; i < TL_LENGTH(routes); i++)
        if (strcmp(path, routes[i]->path) == 0)
            return routes[i]->is_endless;
    return false;
}

static bool is_allowed(const char *path, const char *method)
{
    return strcmp(method, MHD_HTTP_METHOD_GET) == 0 || (strcmp(method, MHD_HTTP_METHOD_HEAD) == 0 && !is_endless(path));
}

static unsigned admit(const struct transaction *txn, const char *path, const char *method, struct tl_error *err)
{
    char reached[INET6_ADDRSTRLEN];
    tl_web_local_address(socket_of(txn->connection), reached);
    if (tl_web_check_site(txn->server->guard, header(txn, "Host"), header(txn, "Origin"), reached, err) < 0)
        return MHD_HTTP_FORBIDDEN;
    if (is_allowed(path, method))
        return 0;
    tl_fail(err, "this server only reads: use GET");
    return MHD_HTTP_METHOD_NOT_ALLOWED;
}

static enum MHD_Result respond(struct transaction *txn, const char *path, const char *method)
{
    struct tl_error err;
    struct tl_web_request request = {.socket = socket_of(txn->connection), .status = MHD_HTTP_OK};
    unsigned refusal = admit(txn, path, method, &err);
    if (!refusal)
        refusal = dispatch(txn, path, &request, &err);
    if (refusal) {
        json_auto_t *body = json_pack("{so}", "error", tl_json_text(err.message));
        tl_web_reply_json(&request, body, NULL);
        request.status = refusal;
    }
    if (!request.response)
        return MHD_NO;
    for (size_t i = 0; i < TL_LENGTH(headers); i++)
        MHD_add_response_header(request.response, headers[i][0], headers[i][1]);
    if (refusal == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(request.response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (refusal == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(request.response, MHD_HTTP_HEADER_ALLOW, is_endless(path) ? "GET" : "GET, HEAD");
    enum MHD_Result queued = MHD_queue_response(txn->connection, request.status, request.response);
    MHD_destroy_response(request.response);
    return queued;
}

// Called after the headers, for each part of a body, and at the end. Only an answer at the end keeps the connection.
static enum MHD_Result take_request(void *user, struct MHD_Connection *connection, const char *path, const char *method,
                                    const char *version, const char *body, size_t *body_size, void **state)
{
    (void)version, (void)body;
    if (*state)
        return *body_size ? MHD_NO : respond(*state, path, method);
    struct transaction *txn = *state = calloc(1, sizeof *txn);
    if (!txn)
        return MHD_NO;
    *txn = (struct transaction){user, connection};
    return is_allowed(path, method) ? MHD_YES : respond(txn, path, method);
}

static void end_request(void *user, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode why)
{
    struct tl_web_server *server = user;
    TL_AUTO_FREE struct transaction *txn = *state;
    *state = NULL;
    if (txn && txn->counted_in)
        atomic_fetch_sub(txn->counted_in, 1);
    if (why == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        tl_idle_add(&server->idle, socket_of(connection));
}

static void notice_connection(void *user, struct MHD_Connection *connection, void **state,
                              enum MHD_ConnectionNotificationCode what)
{
    (void)state;
    struct tl_web_server *server = user;
    int socket = socket_of(connection);
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        tl_idle_remove(&server->idle, socket);
        return;
    }
    // The system would let megabytes of stale lines queue for a client that has stalled.
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    tl_idle_add(&server->idle, socket);
}

struct tl_web_server *tl_web_server_start(int listener, const struct tl_web_guard *guard, int cancel_fd,
                                          struct tl_error *err)
{
    struct tl_web_server *server = calloc(1, sizeof *server);
    if (server) {
        *server = (struct tl_web_server){
            .guard = guard, .caller.cancel_fd = cancel_fd, .idle.lock = PTHREAD_MUTEX_INITIALIZER};
        // With no error log, since that would quote requests, and so the token.
        server->daemon =
            MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                             take_request, server, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                             MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_BYTES, MHD_OPTION_NOTIFY_COMPLETED, end_request,
                             server, MHD_OPTION_NOTIFY_CONNECTION, notice_connection, server, MHD_OPTION_END);
    }
    if (server && server->daemon)
        return server;
    tl_fail_errno(err, "cannot start the web server");
    free(server);
    return NULL;
}

void tl_web_server_stop(struct tl_web_server *server)
{
    MHD_stop_daemon(server->daemon);
    free(server);
}
