// How each operation's result and items are printed. See struct tl_command.
#pragma once

#include "cli/command.h"

tl_result_printer tl_print_json, tl_print_streams, tl_print_log_list, tl_print_changes, tl_print_level, tl_print_kept,
    tl_print_recorded, tl_print_joined, tl_print_left, tl_print_findings, tl_print_graph, tl_print_exported,
    tl_print_history, tl_print_traces, tl_print_repro;
tl_item_printer tl_print_json_line, tl_print_record, tl_print_path, tl_print_session_item, tl_print_progress,
    tl_print_machines, tl_print_prompt;

// "stopped porch", and a warning for each of the result's `failed_nodes`.
void tl_print_done(const char *verb, const json_t *result);

// Whether any finding of `diagnose` is more than `info`.
bool tl_has_problems(const json_t *result);
