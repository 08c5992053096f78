// A route handles requests on their connection's thread, and may block.
#pragma once

#include "client/call.h"
#include "http/server.h"

struct tl_web_request {
    struct tl_call call; // the query's arguments, and a caller that is cancelled when the server ends
    struct tl_http_request *http;
    const struct tl_web_route *route;
};

struct tl_web_route {
    const char *path;
    int (*answer)(struct tl_web_request *request, struct tl_error *err);
    unsigned limit;                  // this and `is_endless` are as in tl_http_route
    const struct tl_option *options; // the only arguments that it gets; may be NULL
    bool is_endless;
};

extern const struct tl_web_route tl_web_state_route, tl_web_findings_route, tl_web_thumbnail_route, tl_web_frame_route,
    tl_web_bags_route, tl_web_logs_route, tl_web_metrics_route, tl_web_history_route, tl_web_trace_route,
    tl_web_traceback_route, tl_web_hold_route, tl_web_feed_route;

#define TL_WEB_CHANNEL_OPTION                                                                                          \
    .name = "channel", .type = TL_OPTION_TEXT, .value_name = "channel", .positional = true, .required = true

// For a route that answers with a feed (feed.h).
#define TL_WEB_POLLED_OPTION .name = "polled"

// Takes `data`, which came from malloc.
int tl_web_reply_bytes(struct tl_web_request *request, const char *type, void *data, size_t size, struct tl_error *err);
// Takes the buffer's memory, and leaves it zeroed.
int tl_web_reply_buffer(struct tl_web_request *request, const char *type, struct tl_buffer *body, struct tl_error *err);
int tl_web_reply_json(struct tl_web_request *request, const json_t *value, struct tl_error *err);
