// What an MCP client sends: framed, parsed, dispatched, checked and answered. No operation runs, so no runtime is
// reached: each one's result is the call's own arguments, or the part of the input that follows a NUL.
#include "mcp/call.h"
#include "mcp/session.h"
#include "support/fuzz.h"
#include "wire/json.h"

static struct input canned;

static int run(const struct tl_operation *operation, const json_t *arguments, const struct tl_caller *caller,
               json_t **result, struct tl_error *err)
{
    REQUIRE(!json_object_get(arguments, "follow"));
    json_auto_t *complete = tl_options_complete(operation->usage.options, arguments, err);
    REQUIRE(complete);
    const char *name = tl_json_get_text(arguments, "stream", "");
    caller->note(caller->user, name);
    if (strchr(name, '`'))
        return tl_fail(err, "%s", name);
    json_auto_t *value = parse_json(canned.data, canned.size);
    *result = json_deep_copy(json_is_object(value) ? value : complete);
    if (caller->emit)
        caller->emit(caller->user, &(struct tl_item){*result});
    return 0;
}

static void finish_calls(struct tl_mcp_session *session)
{
    while (session->requests) {
        struct tl_mcp_request *request = session->requests;
        REQUIRE(session->host->may_control || !request->tool->controls);
        json_t *result = tl_mcp_call(session->host, request->tool, request->arguments, -1);
        REQUIRE(json_array_size(json_object_get(result, "content")) == 1);
        tl_mcp_session_finish(session, request, result);
    }
}

static void check_reply(const json_t *reply)
{
    REQUIRE(strcmp(tl_json_get_text(reply, "jsonrpc", ""), "2.0") == 0 && json_object_get(reply, "id"));
    REQUIRE(!json_object_get(reply, "result") != !json_object_get(reply, "error"));
}

static void check_lines(const struct tl_buffer *out)
{
    for (const char *line = tl_buffer_text(out); *line; line = strchr(line, '\n') + 1) {
        REQUIRE(strchr(line, '\n'));
        TL_AUTO_BUFFER struct tl_buffer text = {0};
        tl_buffer_add(&text, line, strcspn(line, "\n"));
        json_auto_t *reply = require_json(&text);
        for (size_t i = 0; i < TL_MAX(json_array_size(reply), (size_t)1); i++)
            check_reply(json_is_array(reply) ? json_array_get(reply, i) : reply);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t sent = strnlen((const char *)data, size);
    canned = (struct input){data + TL_MIN(sent + 1, size), size - TL_MIN(sent + 1, size)};

    struct tl_mcp_host host = {.may_control = size % 4 != 0, .run = run};
    struct tl_mcp_session session = {.host = &host};
    tl_mcp_session_feed(&session, (const char *)data, sent / 2);
    tl_mcp_session_feed(&session, (const char *)data + sent / 2, sent - sent / 2);
    tl_mcp_session_feed(&session, "\n", 1);
    finish_calls(&session);
    check_lines(&session.out);
    tl_mcp_session_close(&session);
    return 0;
}
