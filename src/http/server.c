#include "http/server.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "http/connection_limit.h"
#include "http/listener.h"

// Above the idle limit plus the routes' limits, to leave room for connections that are still closing.
#define MAX_CONNECTIONS 512u
#define IDLE_SECONDS 20u
// Browsers send every cookie of localhost, whichever program set it.
#define HEADER_BYTES (64 * TL_KIB)
#define SEND_BUFFER_BYTES (256 * 1024)
#define UNSENT_BYTES (32 * 1024)

static const char *const headers[][2] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
                                "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
};

struct tl_http_server {
    struct MHD_Daemon *daemon;
    const struct tl_http_site *site;
    struct tl_idle_set idle;
    atomic_uint in_flight[TL_HTTP_MAX_ROUTES];
};

// One request, from its headers to its last byte.
struct transaction {
    struct tl_http_server *server;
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

const char *tl_http_argument(const struct tl_http_request *request, const char *name)
{
    const char *text = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return text && *text ? text : NULL;
}

int tl_http_reply(struct tl_http_request *request, const char *type, struct MHD_Response *response,
                  struct tl_error *err)
{
    if (!response)
        return tl_fail(err, "out of memory for the answer");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    request->response = response;
    return 0;
}

void tl_http_add_number(struct tl_http_request *request, const char *header, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    MHD_add_response_header(request->response, header, text);
}

static const char *type_of(const char *path)
{
    const char *extension = strrchr(path, '.');
    return strcmp(extension, ".js") == 0    ? "text/javascript; charset=utf-8"
           : strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(extension, ".svg") == 0 ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

static bool reply_file(const struct tl_http_file *file, const char *path, struct tl_http_request *request)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    while (file->path && strcmp(file->path, path) != 0)
        file++;
    if (file->path)
        tl_http_reply(request, type_of(path),
                      MHD_create_response_from_buffer(file->size, (void *)file->data, MHD_RESPMEM_PERSISTENT), NULL);
    return file->path;
}

static void reply_refusal(struct tl_http_request *request, unsigned status, const struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer valid = {0};
    tl_text_add_valid(&valid, err->message, strlen(err->message));
    json_auto_t *body = json_pack("{ss}", "error", tl_buffer_text(&valid));
    TL_AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    if (text)
        tl_http_reply(request, "application/json",
                      MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY), NULL);
    request->status = status;
}

// The entry that ends the list when there is none.
static const struct tl_http_route *find_route(const struct transaction *txn, const char *path)
{
    const struct tl_http_route *route = txn->server->site->routes;
    while (route->path && strcmp(path, route->path) != 0)
        route++;
    return route;
}

// This, `dispatch` and `admit` return the status of a refusal, with `err` filled, or 0.
static unsigned run_route(struct transaction *txn, const struct tl_http_route *route, struct tl_http_request *request,
                          struct tl_error *err)
{
    const struct tl_http_site *site = txn->server->site;
    size_t index = (size_t)(route - site->routes);
    atomic_uint *in_flight = &txn->server->in_flight[index];
    if (atomic_fetch_add(in_flight, 1) >= route->limit) {
        atomic_fetch_sub(in_flight, 1);
        tl_fail(err, "%u requests for %s are under way, which is the limit. Close a tab, or try again", route->limit,
                route->path);
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    }
    txn->counted_in = in_flight;
    tl_idle_remove(&txn->server->idle, request->socket);

    // Time spent answering must not count as the client's idle time.
    MHD_set_connection_option(txn->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0u);
    int status = site->answer(site->user, index, request, err);
    MHD_set_connection_option(txn->connection, MHD_CONNECTION_OPTION_TIMEOUT, IDLE_SECONDS);
    return status < 0 ? MHD_HTTP_BAD_REQUEST : 0;
}

static unsigned dispatch(struct transaction *txn, const char *path, struct tl_http_request *request,
                         struct tl_error *err)
{
    const struct tl_http_site *site = txn->server->site;
    const struct tl_http_route *route = find_route(txn, path);
    if (route->path && tl_http_has_token(site->guard, header(txn, "Authorization"), tl_http_argument(request, "token")))
        return run_route(txn, route, request, err);
    if (route->path) {
        tl_fail(err,
                "the token is missing or wrong. Open the address that %s, or send its token as `Authorization: Bearer`",
                site->token_advice);
        return MHD_HTTP_UNAUTHORIZED;
    }
    if (reply_file(site->files, path, request))
        return 0;
    tl_fail(err, "there is no such page. %s", site->page_advice);
    return MHD_HTTP_NOT_FOUND;
}

static bool is_allowed(const struct transaction *txn, const char *path, const char *method)
{
    return strcmp(method, MHD_HTTP_METHOD_GET) == 0 ||
           (strcmp(method, MHD_HTTP_METHOD_HEAD) == 0 && !find_route(txn, path)->is_endless);
}

static unsigned admit(const struct transaction *txn, const char *path, const char *method, struct tl_error *err)
{
    char reached[INET6_ADDRSTRLEN];
    tl_http_local_address(socket_of(txn->connection), reached);
    if (tl_http_check_site(txn->server->site->guard, header(txn, "Host"), header(txn, "Origin"), reached, err) < 0)
        return MHD_HTTP_FORBIDDEN;
    if (is_allowed(txn, path, method))
        return 0;
    tl_fail(err, "this server only reads: use GET");
    return MHD_HTTP_METHOD_NOT_ALLOWED;
}

static enum MHD_Result respond(struct transaction *txn, const char *path, const char *method)
{
    struct tl_error err;
    struct tl_http_request request = {txn->connection, socket_of(txn->connection), .status = MHD_HTTP_OK};
    unsigned refusal = admit(txn, path, method, &err);
    if (!refusal)
        refusal = dispatch(txn, path, &request, &err);
    if (refusal)
        reply_refusal(&request, refusal, &err);
    if (!request.response)
        return MHD_NO;
    for (size_t i = 0; i < TL_LENGTH(headers); i++)
        MHD_add_response_header(request.response, headers[i][0], headers[i][1]);
    if (refusal == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(request.response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (refusal == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(request.response, MHD_HTTP_HEADER_ALLOW,
                                find_route(txn, path)->is_endless ? "GET" : "GET, HEAD");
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
    return is_allowed(txn, path, method) ? MHD_YES : respond(txn, path, method);
}

static void end_request(void *user, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode why)
{
    struct tl_http_server *server = user;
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
    struct tl_http_server *server = user;
    int socket = socket_of(connection);
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        tl_idle_remove(&server->idle, socket);
        return;
    }
    // The system would let megabytes of stale data queue for a client that is slow.
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_BYTES}, sizeof(int));
    tl_idle_add(&server->idle, socket);
}

struct tl_http_server *tl_http_start(int listener, const struct tl_http_site *site, struct tl_error *err)
{
    struct tl_http_server *server = calloc(1, sizeof *server);
    if (server) {
        *server = (struct tl_http_server){.site = site, .idle.lock = PTHREAD_MUTEX_INITIALIZER};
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

void tl_http_stop(struct tl_http_server *server)
{
    MHD_stop_daemon(server->daemon);
    free(server);
}
