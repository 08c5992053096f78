#include "web/server.h"

#include <string.h>

#include "base/util.h"
#include "web/polled_feeds.h"

static const struct tl_web_route *const routes[] = {
    &tl_web_state_route, &tl_web_findings_route,  &tl_web_thumbnail_route, &tl_web_frame_route,
    &tl_web_bags_route,  &tl_web_logs_route,      &tl_web_metrics_route,   &tl_web_history_route,
    &tl_web_trace_route, &tl_web_traceback_route, &tl_web_hold_route,      &tl_web_feed_route,
};
_Static_assert(TL_LENGTH(routes) <= TL_HTTP_MAX_ROUTES, "a site has room for them");

static const struct tl_http_file files[] = {
#include "page.inc"
    {0},
};

struct tl_web_server {
    struct tl_http_site site;
    struct tl_http_server *http;
    struct tl_caller caller;
};

static json_t *read_arguments(const struct tl_http_request *http, const struct tl_option *options, struct tl_error *err)
{
    json_auto_t *given = json_object();
    for (const struct tl_option *option = options; option->name; option++) {
        const char *text = tl_http_argument(http, option->name);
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

static int answer(void *user, size_t index, struct tl_http_request *http, struct tl_error *err)
{
    struct tl_web_server *server = user;
    const struct tl_web_route *route = routes[index];
    json_auto_t *arguments = read_arguments(http, route->options ? route->options : &(struct tl_option){0}, err);
    return arguments
               ? route->answer(&(struct tl_web_request){{&server->caller, arguments, arguments}, http, route}, err)
               : -1;
}

struct tl_web_server *tl_web_server_start(int listener, const struct tl_http_guard *guard, int cancel_fd,
                                          struct tl_error *err)
{
    struct tl_web_server *server = calloc(1, sizeof *server);
    if (!server) {
        tl_fail_errno(err, "cannot start the web server");
        return NULL;
    }
    server->caller.cancel_fd = cancel_fd;
    server->site = (struct tl_http_site){
        .guard = guard,
        .files = files,
        .answer = answer,
        .user = server,
        .token_advice = "`tatolab ui` printed",
        .page_advice = "The inspector is at /, and the metrics at /metrics",
    };
    for (size_t i = 0; i < TL_LENGTH(routes); i++)
        server->site.routes[i] = (struct tl_http_route){routes[i]->path, routes[i]->limit, routes[i]->is_endless};
    if ((server->http = tl_http_start(listener, &server->site, err)))
        return server;
    free(server);
    return NULL;
}

void tl_web_server_stop(struct tl_web_server *server)
{
    tl_http_stop(server->http);
    tl_polled_feeds_end();
    free(server);
}
