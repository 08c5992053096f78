// The tools: which operation each presents, and with which of its options.
#pragma once

#include "mcp/server.h"

#define TL_MCP_MAX_ARGUMENTS 8

struct tl_mcp_answer;

// One of the operation's options, and what is different for an agent. A name that it lacks is text for `present`.
struct tl_mcp_argument {
    const char *name;
    const char *help;
    const char *fallback;
    int64_t most; // a larger value is lowered to this, with a hint
    bool required;
    bool controls;
};

struct tl_mcp_tool {
    const char *name;
    const char *command;
    const char *description;
    const char *advice; // follows a failed operation's error
    struct tl_mcp_argument arguments[TL_MCP_MAX_ARGUMENTS + 1];
    bool controls, destroys;

    // Optional. The first adds to the operation's arguments; the second makes `answer->value` small enough.
    void (*prepare)(struct tl_mcp_answer *answer, json_t *arguments);
    int (*present)(struct tl_mcp_answer *answer, struct tl_error *err);
};

// Ends with a zeroed one.
extern const struct tl_mcp_tool tl_mcp_tools[];

const char *tl_mcp_instructions(const struct tl_mcp_host *host);

bool tl_mcp_tool_is_offered(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool);
// NULL, naming those that are offered, when it is not.
const struct tl_mcp_tool *tl_mcp_tool_find(const struct tl_mcp_host *host, const char *name, struct tl_error *err);

// NULL when it has none of that name, offered or not.
const struct tl_mcp_argument *tl_mcp_argument_named(const struct tl_mcp_tool *tool, const char *name);
// The arguments that are offered, as options whose errors call them by name.
void tl_mcp_tool_options(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool,
                         struct tl_option options[TL_MCP_MAX_ARGUMENTS + 1]);

// The tools that are offered, with their schemas.
json_t *tl_mcp_tool_list(const struct tl_mcp_host *host);
// A tool's result with `isError`.
json_t *tl_mcp_failure(const char *text);
