#include "mcp/session.h"

#include <string.h>

#include "base/util.h"
#include "wire/json.h"

#define MAX_MESSAGE_BYTES TL_MIB
#define MAX_UNFINISHED 64
#define MAX_BATCH 64

#define STATELESS_VERSION "2026-07-28"
#define BATCH_VERSION "2025-03-26"
#define META "io.modelcontextprotocol/"
#define CACHE_MS 3600000

// The first is offered to a client that asks for none of them.
static const char *const handshake_versions[] = {"2025-11-25", "2025-06-18", BATCH_VERSION, "2024-11-05"};

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    INTERNAL_ERROR = -32603,
    UNSUPPORTED_VERSION = -32022,
};

// Its replies go out together, once nothing holds it.
struct tl_mcp_batch {
    json_t *replies;
    size_t holders;
};

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && json_string_length(value) == strlen(text) &&
           strcmp(json_string_value(value), text) == 0;
}

static void send_line(struct tl_mcp_session *session, const json_t *message)
{
    tl_json_add(&session->out, message);
    tl_buffer_add_text(&session->out, "\n");
}

static void release_batch(struct tl_mcp_session *session, struct tl_mcp_batch *batch)
{
    if (!batch || --batch->holders)
        return;
    if (json_array_size(batch->replies))
        send_line(session, batch->replies);
    json_decref(batch->replies);
    free(batch);
}

// Takes `body`.
static void reply(struct tl_mcp_session *session, const struct tl_mcp_request *request, const char *key, json_t *body)
{
    json_auto_t *message = json_pack("{sssO?so}", "jsonrpc", "2.0", "id", request->id, key, body);
    if (!message || (request->batch && json_array_append(request->batch->replies, message) < 0))
        session->out.failed = true;
    else if (!request->batch)
        send_line(session, message);
}

static void refuse(struct tl_mcp_session *session, const struct tl_mcp_request *request, int code, const char *why)
{
    reply(session, request, "error", json_pack("{siso}", "code", code, "message", tl_json_text(why)));
}

static json_t *server_info(void)
{
    return json_pack("{ssss}", "name", "tatolab", "version", TL_VERSION);
}

// Takes `result`.
static void answer(struct tl_mcp_session *session, const struct tl_mcp_request *request, json_t *result)
{
    if (result && request->is_stateless)
        json_object_update_new(
            result, json_pack("{sss{so}}", "resultType", "complete", "_meta", META "serverInfo", server_info()));
    if (result)
        reply(session, request, "result", result);
    else
        refuse(session, request, INTERNAL_ERROR, "out of memory for the answer");
}

static void answer_for_caches(struct tl_mcp_session *session, const struct tl_mcp_request *request, json_t *result)
{
    if (request->is_stateless)
        json_object_update_new(result, json_pack("{siss}", "ttlMs", CACHE_MS, "cacheScope", "private"));
    answer(session, request, result);
}

static void initialize(struct tl_mcp_session *session, const struct tl_mcp_request *request, const json_t *params)
{
    session->version = handshake_versions[0];
    for (size_t i = 0; i < TL_LENGTH(handshake_versions); i++)
        if (is_text(json_object_get(params, "protocolVersion"), handshake_versions[i]))
            session->version = handshake_versions[i];
    answer(session, request,
           json_pack("{sss{s{}}soss}", "protocolVersion", session->version, "capabilities", "tools", "serverInfo",
                     server_info(), "instructions", tl_mcp_instructions(session->host)));
}

static void discover(struct tl_mcp_session *session, const struct tl_mcp_request *request)
{
    answer_for_caches(session, request,
                      json_pack("{s[s]s{s{}}ss}", "supportedVersions", STATELESS_VERSION, "capabilities", "tools",
                                "instructions", tl_mcp_instructions(session->host)));
}

// Refuses a stateless request that does not say what it speaks, or speaks something else.
static bool check_meta(struct tl_mcp_session *session, const struct tl_mcp_request *request, const json_t *meta)
{
    json_t *version = json_object_get(meta, META "protocolVersion");
    const json_t *capabilities = json_object_get(meta, META "clientCapabilities");
    if (json_is_string(version) && !is_text(version, STATELESS_VERSION))
        reply(session, request, "error",
              json_pack("{sisss{s[s]sO}}", "code", UNSUPPORTED_VERSION, "message",
                        "unsupported protocol version: use " STATELESS_VERSION ", or `initialize` for an older one",
                        "data", "supported", STATELESS_VERSION, "requested", version));
    else if (!json_is_string(version) || !json_is_object(capabilities))
        refuse(session, request, INVALID_PARAMS,
               "params._meta needs " META "protocolVersion and " META "clientCapabilities. Older clients begin with "
               "`initialize`");
    else
        return true;
    return false;
}

static void queue_call(struct tl_mcp_session *session, struct tl_mcp_request *request, const json_t *params)
{
    struct tl_error err;
    size_t unfinished = 0;
    TL_EACH(other, session->requests)
        unfinished++;
    const char *name = tl_json_get_text(params, "name", "");
    bool is_whole = is_text(json_object_get(params, "name"), name); // with no NUL, which would hide the rest
    request->tool = tl_mcp_tool_find(session->host, is_whole ? name : "", &err);
    json_t *arguments = json_object_get(params, "arguments");
    struct tl_mcp_request *queued = NULL;
    if (!request->tool) {
        refuse(session, request, INVALID_PARAMS, err.message);
    } else if (arguments && !json_is_object(arguments) && !json_is_null(arguments)) {
        refuse(session, request, INVALID_PARAMS, "params.arguments must be an object");
    } else if (unfinished >= MAX_UNFINISHED || !(queued = malloc(sizeof *queued))) {
        tl_fail(&err, "%zu calls are under way. Wait for their answers, then call this again", unfinished);
        answer(session, request, tl_mcp_failure(err.message));
    } else {
        *queued = *request;
        json_incref(queued->id);
        queued->arguments = json_is_object(arguments) ? json_incref(arguments) : NULL;
        if (queued->batch)
            queued->batch->holders++;
        TL_APPEND(session->requests, queued);
    }
}

static void dispatch(struct tl_mcp_session *session, struct tl_mcp_request *request, const json_t *method,
                     const json_t *params)
{
    if (is_text(method, "initialize")) {
        if (request->batch)
            refuse(session, request, INVALID_REQUEST, "`initialize` cannot be part of a batch");
        else
            initialize(session, request, params);
        return;
    }
    const json_t *meta = json_object_get(params, "_meta");
    request->is_stateless = json_object_get(meta, META "protocolVersion") || is_text(method, "server/discover") ||
                            (!session->version && !is_text(method, "ping"));
    if (request->is_stateless && !check_meta(session, request, meta))
        return;
    if (is_text(method, "ping"))
        answer(session, request, json_object());
    else if (is_text(method, "server/discover"))
        discover(session, request);
    else if (is_text(method, "tools/list"))
        answer_for_caches(session, request, json_pack("{so}", "tools", tl_mcp_tool_list(session->host)));
    else if (is_text(method, "tools/call"))
        queue_call(session, request, params);
    else
        refuse(session, request, METHOD_NOT_FOUND, "no such method: this server has only tools. See `tools/list`");
}

static void cancel(struct tl_mcp_session *session, const json_t *id)
{
    TL_EACH(request, session->requests)
        request->is_cancelled |= json_equal(request->id, id);
}

static void take_message(struct tl_mcp_session *session, const json_t *message, struct tl_mcp_batch *batch)
{
    json_t *id = json_object_get(message, "id");
    const json_t *method = json_object_get(message, "method"), *params = json_object_get(message, "params");
    struct tl_mcp_request request = {.id = json_is_string(id) || json_is_number(id) ? id : NULL, .batch = batch};
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return; // a reply to nothing; answering it could go on for ever
    if (!is_text(json_object_get(message, "jsonrpc"), "2.0") || !json_is_string(method) || (id && !request.id))
        refuse(session, &request, INVALID_REQUEST,
               "a request is an object with \"jsonrpc\": \"2.0\", a method, and text or a number as its id");
    else if (id && params && !json_is_object(params) && !json_is_null(params))
        refuse(session, &request, INVALID_PARAMS, "params must be an object");
    else if (id)
        dispatch(session, &request, method, params);
    else if (is_text(method, "notifications/cancelled"))
        cancel(session, json_object_get(params, "requestId"));
}

static void refuse_line(struct tl_mcp_session *session, int code, const char *why)
{
    refuse(session, &(struct tl_mcp_request){0}, code, why);
}

static void take_batch(struct tl_mcp_session *session, const json_t *messages)
{
    size_t count = json_array_size(messages);
    struct tl_mcp_batch *batch = NULL;
    if (!session->version || strcmp(session->version, BATCH_VERSION) != 0) {
        refuse_line(session, INVALID_REQUEST, "only version " BATCH_VERSION " has batches: send a message a line");
    } else if (!count || count > MAX_BATCH) {
        refuse_line(session, INVALID_REQUEST, "a batch holds 1 to 64 messages");
    } else if (!(batch = malloc(sizeof *batch))) {
        refuse_line(session, INTERNAL_ERROR, "out of memory for a batch");
    } else {
        *batch = (struct tl_mcp_batch){json_array(), 1};
        for (size_t i = 0; i < count; i++)
            take_message(session, json_array_get(messages, i), batch);
        release_batch(session, batch);
    }
}

static void take_line(struct tl_mcp_session *session, const char *line, size_t size)
{
    if (strspn(line, " \t\r") == size)
        return;
    json_error_t fault;
    json_auto_t *message = json_loadb(line, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    if (json_is_array(message)) {
        take_batch(session, message);
    } else if (message) {
        take_message(session, message, NULL);
    } else {
        struct tl_error err;
        tl_fail(&err, "this line is not JSON, at byte %d: %s. Send one whole message a line", fault.position,
                fault.text);
        refuse_line(session, PARSE_ERROR, err.message);
    }
}

void tl_mcp_session_feed(struct tl_mcp_session *session, const char *data, size_t size)
{
    for (const char *end = data + size; data < end;) {
        const char *ending = memchr(data, '\n', (size_t)(end - data));
        size_t part = (size_t)((ending ? ending : end) - data);
        if (!session->is_skipping && session->line.size + part > MAX_MESSAGE_BYTES) {
            refuse_line(session, INVALID_REQUEST, "a message may have 1 MiB at most: this one was skipped");
            session->is_skipping = true;
        }
        if (!session->is_skipping)
            tl_buffer_add(&session->line, data, part);
        if (!ending)
            return;
        if (!session->is_skipping)
            take_line(session, tl_buffer_text(&session->line), session->line.size);
        tl_buffer_clear(&session->line);
        session->is_skipping = false;
        data = ending + 1;
    }
}

void tl_mcp_session_finish(struct tl_mcp_session *session, struct tl_mcp_request *request, json_t *result)
{
    if (request->is_cancelled)
        json_decref(result);
    else
        answer(session, request, result);
    TL_REMOVE(session->requests, request);
    release_batch(session, request->batch);
    json_decref(request->id);
    json_decref(request->arguments);
    free(request);
}

void tl_mcp_session_close(struct tl_mcp_session *session)
{
    for (struct tl_mcp_request *request = session->requests, *next = NULL; request; request = next) {
        next = request->next;
        request->is_cancelled = true;
        tl_mcp_session_finish(session, request, NULL);
    }
    tl_buffer_free(&session->line);
    tl_buffer_free(&session->out);
}
