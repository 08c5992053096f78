#include "client/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"

const char *tl_call_name(const struct tl_call *call, const char *option, char name[TL_NAME_SIZE])
{
    const char *text = tl_call_text(call, option);
    tl_name_cast(text ? text : "", name);
    return text ? name : NULL;
}

int64_t tl_call_duration(const struct tl_call *call, const char *option)
{
    return (int64_t)(json_number_value(json_object_get(call->arguments, option)) * TL_SECOND + 0.999);
}

bool tl_call_was_given(const struct tl_call *call, const char *option)
{
    const json_t *value = json_object_get(call->given, option);
    return value && !json_is_null(value) && !json_is_false(value);
}

void tl_call_note(const struct tl_call *call, const char *format, ...)
{
    char text[32 * TL_KIB]; // the longest line that a loader prints fits
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (call->caller->note)
        call->caller->note(call->caller->user, text);
}

int tl_call_emit(const struct tl_call *call, struct tl_item item, struct tl_error *err)
{
    if (!item.value)
        return tl_fail(err, "out of memory");
    if (!call->caller->emit || call->caller->emit(call->caller->user, &item))
        return 0;
    tl_fail(err, "interrupted");
    return TL_CANCELLED;
}

int tl_call_answer(struct tl_call *call, json_t *result, struct tl_error *err)
{
    json_decref(call->result);
    call->result = result;
    return result ? 0 : tl_fail(err, "out of memory for the answer");
}

static void note_loader_output(void *user, const json_t *event)
{
    if (strcmp(tl_json_get_text(event, "event", ""), "loader_output") == 0)
        tl_call_note(user, "%s", tl_json_get_text(event, "text", ""));
}

int tl_call_ask_for_bytes(const struct tl_call *call, json_t *request, json_t **result, struct tl_buffer *bytes,
                          struct tl_error *err)
{
    json_auto_t *body = request;
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    TL_AUTO_CONNECTION struct tl_connection connection = tl_connection_for(call->caller);
    connection.on_event = note_loader_output;
    connection.user = (void *)call;
    int status = tl_connection_open(&connection, err);
    if (status == 0)
        status = tl_connection_ask(&connection, json_incref(body), &reply, err);
    if (status == 0 && bytes && (!reply.fd_count || tl_read_all(reply.fds[0], bytes, TL_GIB) < 0))
        status = tl_fail_errno(err, "cannot read the runtime's answer");
    *result = status == 0 ? json_incref(reply.body) : NULL;
    return status;
}

int tl_call_ask(const struct tl_call *call, json_t *request, json_t **result, struct tl_error *err)
{
    return tl_call_ask_for_bytes(call, request, result, NULL, err);
}
