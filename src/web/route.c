#include "web/route.h"

int tl_web_reply_bytes(struct tl_web_request *request, const char *type, void *data, size_t size, struct tl_error *err)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(size, data, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(data);
    return tl_http_reply(request->http, type, response, err);
}

int tl_web_reply_buffer(struct tl_web_request *request, const char *type, struct tl_buffer *body, struct tl_error *err)
{
    if (body->failed) {
        tl_buffer_free(body);
        return tl_http_reply(request->http, type, NULL, err);
    }
    int status = tl_web_reply_bytes(request, type, body->data, body->size, err);
    *body = (struct tl_buffer){0};
    return status;
}

int tl_web_reply_json(struct tl_web_request *request, const json_t *value, struct tl_error *err)
{
    struct tl_buffer body = {.failed = !value};
    if (value)
        tl_json_add(&body, value);
    return tl_web_reply_buffer(request, "application/json", &body, err);
}
