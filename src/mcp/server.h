// The Model Context Protocol on stdin and stdout: the operations of src/client, as tools for an AI agent.
// server.c reads and writes, and session.c speaks JSON-RPC. table.c lists the tools, and tools.c makes their schemas.
// call.c runs one, and present*.c and abridge.c cut its answer to size.
#pragma once

#include "client/operation.h"

// What the program that serves supplies.
struct tl_mcp_host {
    bool may_control;
    // tl_operation_run, but for the fuzzer, which must reach no runtime. Any thread.
    int (*run)(const struct tl_operation *operation, const json_t *arguments, const struct tl_caller *caller,
               json_t **result, struct tl_error *err);
};

// Serves until stdin or stdout closes, or `cancel_fd` becomes readable.
int tl_mcp_serve(const struct tl_mcp_host *host, int cancel_fd, struct tl_error *err);
