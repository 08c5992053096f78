// http/ is the read-only web server of the inspector and of WebViewer. This file admits and dispatches requests, by
// guard.h and connection_limit.h. Each connection has a thread, so a route may block.
#pragma once

#include <microhttpd.h>

#include "http/guard.h"

#define TL_HTTP_MAX_ROUTES 16

struct tl_http_request {
    struct MHD_Connection *connection;
    int socket; // the client's; only to be polled
    struct MHD_Response *response;
    unsigned status; // 200 unless it is changed
};

// Needs the token.
struct tl_http_route {
    const char *path;
    // Concurrent requests, counted until their last byte is sent, so that stalled clients block only this route.
    unsigned limit;
    bool is_endless; // and so refuses HEAD
};

// Part of the page, which needs no token.
struct tl_http_file {
    const char *path, *data;
    size_t size;
};

struct tl_http_site {
    const struct tl_http_guard *guard;
    struct tl_http_route routes[TL_HTTP_MAX_ROUTES + 1]; // ends with a zeroed entry
    const struct tl_http_file *files;                    // likewise
    // A failure is the client's, and is sent to it.
    int (*answer)(void *user, size_t route, struct tl_http_request *request, struct tl_error *err);
    void *user;
    // For refusals: what has the token, and which pages there are.
    const char *token_advice, *page_advice;
};

struct tl_http_server;

// Takes `listener`, and borrows `site`. NULL on failure.
struct tl_http_server *tl_http_start(int listener, const struct tl_http_site *site, struct tl_error *err);
// Waits for the routes that are answering, so tell them to end first.
void tl_http_stop(struct tl_http_server *server);

// NULL for an empty one too, as a form sends for a filter that is not set.
const char *tl_http_argument(const struct tl_http_request *request, const char *name);

// Takes `response`; NULL is out of memory.
int tl_http_reply(struct tl_http_request *request, const char *type, struct MHD_Response *response,
                  struct tl_error *err);
void tl_http_add_number(struct tl_http_request *request, const char *header, int64_t number);
