// A route handles requests on their connection's thread, and may block.
#pragma once

#include <microhttpd.h>

#include "client/call.h"

struct tl_web_request {
    struct tl_call call; // the query's arguments, and a caller that is cancelled when the server ends
    int socket;          // the client's; only to be polled
    struct MHD_Response *response;
    unsigned status; // 200 unless it is changed
};

struct tl_web_route {
    const char *path;
    int (*answer)(struct tl_web_request *request, struct tl_error *err);
    // Concurrent requests, counted until their last byte is sent, so that stalled clients block only this route.
    unsigned limit;
    const struct tl_option *options; // the only arguments that it gets; may be NULL
    bool is_endless;                 // and so refuses HEAD
};

extern const struct tl_web_route tl_web_state_route, tl_web_findings_route, tl_web_thumbnail_route, tl_web_frame_route,
    tl_web_bags_route, tl_web_logs_route, tl_web_metrics_route;

#define TL_WEB_CHANNEL_OPTION                                                                                          \
    .name = "channel", .type = TL_OPTION_TEXT, .value_name = "channel", .positional = true, .required = true

// Takes `response`; NULL is out of memory.
int tl_web_reply(struct tl_web_request *request, const char *type, struct MHD_Response *response, struct tl_error *err);
// Takes `data`, which came from malloc.
int tl_web_reply_bytes(struct tl_web_request *request, const char *type, void *data, size_t size, struct tl_error *err);
// Takes the buffer's memory, and leaves it zeroed.
int tl_web_reply_buffer(struct tl_web_request *request, const char *type, struct tl_buffer *body, struct tl_error *err);
int tl_web_reply_json(struct tl_web_request *request, const json_t *value, struct tl_error *err);

// Answers with a file of the page, if `path` names one.
bool tl_web_reply_file(struct tl_web_request *request, const char *path);
