// Errors, notes and advice are written once, for a person at a shell. An agent has tools and arguments instead.
#pragma once

#include "mcp/tools.h"

// `text` with the flags of `tool` as its arguments, and "`tatolab graph --stream porch`" as `graph(stream="porch")`.
// A command that no offered tool can stand for is marked as one for a shell.
json_t *tl_mcp_reword(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool, const char *text);
