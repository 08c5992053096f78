// One call of a tool, from its arguments to its result.
#pragma once

#include "mcp/tools.h"

// How long a tool that only looks may take.
#define TL_MCP_CALL_SECONDS 30

// An answer in the making.
struct tl_mcp_answer {
    const struct tl_mcp_host *host;
    const struct tl_mcp_tool *tool;
    struct tl_caller caller;
    json_t *arguments; // the tool's, checked and with their defaults

    json_t *value;  // the operation's result
    json_t *items;  // what it emitted, or the frames that it handed over
    json_t *images; // content blocks
    json_t *hints;
    size_t notes;
    bool was_abridged; // some value in it
};

void tl_mcp_hint(struct tl_mcp_answer *answer, const char *format, ...) TL_PRINTF(2, 3);

// The result for `tools/call`, also of a failure; NULL when out of memory. `given` may be NULL. Any thread.
json_t *tl_mcp_call(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool, const json_t *given, int cancel_fd);
