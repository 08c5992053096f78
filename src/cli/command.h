// The `tatolab` program: presentation only. main.c finds a command in the table of command.c, and parse.c turns its
// words into JSON arguments. Most commands then run an operation of src/client, and render/ prints what comes of it.
// The others are in commands/. Help and completion/ read the same table, and interrupt.c turns signals into cancelling.
#pragma once

#include "client/operation.h"

// A command of its own gets its arguments checked and with their defaults, and returns the exit status.
typedef int tl_command_main(const json_t *arguments);
typedef void tl_result_printer(const json_t *arguments, const json_t *result);
typedef bool tl_item_printer(const json_t *arguments, const struct tl_item *item); // false cancels

struct tl_command {
    const struct tl_usage *usage;
    const char *heading; // the group that begins with it in `tatolab help`
    tl_command_main *main;

    // Without `main` it runs this operation. All that follows is optional.
    const struct tl_operation *operation;
    tl_result_printer *print_result;
    tl_item_printer *print_item;
    bool (*is_failure)(const json_t *result); // makes the exit status 1
    const char *done;                         // "stopped", for an operation whose result says only that
    const char *if_interrupted;               // printed before it dies of the signal
    bool attaches;                            // unless detached, it also ends when nothing reads its stdout
    bool emits_progress;                      // its items are only for a terminal on stderr
    bool dies_at_once;                        // of a signal, since its operation is slow to cancel
};

// Ends with a zeroed one.
extern const struct tl_command tl_commands[];

// NULL, with the near ones in `err`, when there is none.
const struct tl_command *tl_command_find(const char *name, struct tl_error *err);

// Runs it with the words that followed its name, which end with NULL. Returns the exit status.
int tl_command_run(const struct tl_command *command, char *const *words);
// Runs its operation and prints what comes of that. Returns the exit status.
int tl_command_present(const struct tl_command *command, const json_t *arguments);

extern const struct tl_usage tl_new_usage, tl_devices_usage, tl_nodes_usage, tl_link_sdk_usage, tl_c_flags_usage,
    tl_top_usage, tl_ui_usage, tl_mcp_usage, tl_runtime_usage, tl_service_usage, tl_help_usage, tl_completion_usage;
tl_command_main tl_new_main, tl_devices_main, tl_nodes_main, tl_link_sdk_main, tl_c_flags_main, tl_top_main, tl_ui_main,
    tl_mcp_main, tl_runtime_main, tl_service_main, tl_help_main, tl_completion_main;

// Links the package into the project's .streamlib/sdk. If the launcher runs and fails, it says why on stderr.
int tl_link_sdk(const char *project, struct tl_error *err);
// Adds each built-in to the list `types`, by name. After a failure it has those of the programs that did answer.
int tl_builtins_describe(json_t *types, struct tl_error *err);
