// JSON-RPC in both generations of MCP: bytes in, lines out, and a list of tool calls for someone else to run.
// It does no I/O. One thread at a time.
#pragma once

#include "base/buffer.h"
#include "mcp/tools.h"

struct tl_mcp_batch;

struct tl_mcp_request {
    struct tl_mcp_request *next;
    const struct tl_mcp_tool *tool;
    json_t *arguments; // an object, or NULL
    bool is_cancelled; // it is still to be finished, but gets no reply
    bool is_taken;     // for whoever runs it to set

    json_t *id;
    bool is_stateless;
    struct tl_mcp_batch *batch;
};

// Set `host`, and zero the rest.
struct tl_mcp_session {
    const struct tl_mcp_host *host;
    struct tl_buffer out;            // whole lines, to be sent
    struct tl_mcp_request *requests; // the unfinished tool calls, oldest first

    const char *version; // that a handshake agreed on
    struct tl_buffer line;
    bool is_skipping; // the rest of a line that is too long
};

void tl_mcp_session_feed(struct tl_mcp_session *session, const char *data, size_t size);
// Replies to one of `requests`, and frees it. Takes `result`; NULL is out of memory.
void tl_mcp_session_finish(struct tl_mcp_session *session, struct tl_mcp_request *request, json_t *result);
// Drops the unfinished requests, which nothing may be running.
void tl_mcp_session_close(struct tl_mcp_session *session);
