// Each tool's `prepare` and `present`: the command's JSON, cut to size, with hints on what is missing.
#pragma once

#include "mcp/call.h"

// Of JSON in one answer, hints aside: some ten thousand tokens.
#define TL_MCP_ANSWER_BYTES ((size_t)30000)
// Of one node, record or finding among many.
#define TL_MCP_ITEM_BYTES ((size_t)6000)

void tl_mcp_prepare_tap(struct tl_mcp_answer *answer, json_t *arguments);
void tl_mcp_prepare_logs(struct tl_mcp_answer *answer, json_t *arguments);
void tl_mcp_prepare_exchange(struct tl_mcp_answer *answer, json_t *arguments);

int tl_mcp_present_streams(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_findings(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_graph(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_top(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_history(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_traces(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_tap(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_logs(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_exchange(struct tl_mcp_answer *answer, struct tl_error *err);
int tl_mcp_present_start(struct tl_mcp_answer *answer, struct tl_error *err);

void tl_mcp_abridge_each(struct tl_mcp_answer *answer, json_t *list, size_t bytes);
