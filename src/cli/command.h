// The `tatolab` program: presentation only. main.c finds a command in the table of command.c, and parse.c turns its
// words into JSON arguments. Most commands then run an operation of src/client, and render/ prints what comes of it.
// The others are in commands/. Help and completion/ read the same table, and interrupt.c turns signals into cancelling.
#pragma once

#include "client/operation.h"

struct tl_command {
    const struct tl_usage *usage;
    const char *heading; // the group that begins with it in `tatolab help`

    // A command of its own gets its arguments checked and with their defaults, and returns the exit status.
    int (*main)(const json_t *arguments);

    // Otherwise it runs this, and prints to tl_out with these two, which are optional.
    const struct tl_operation *operation;
    void (*print_result)(const struct tl_command *command, const json_t *arguments, const json_t *result);
    bool (*print_item)(const json_t *arguments, const struct tl_item *item);
    bool (*is_bad_news)(const json_t *result); // optional: makes the exit status 1
    const char *done;                          // "stopped", for an operation whose result says only that
    const char *if_interrupted;                // optional: printed before it dies of the signal
    bool attaches;                             // unless detached, it also ends when nothing reads its stdout
    bool emits_progress;                       // its items are only for a terminal on stderr
    bool dies_at_once;                         // of a signal, since its operation is slow to cancel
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

int tl_new_main(const json_t *arguments);
int tl_devices_main(const json_t *arguments);
int tl_nodes_main(const json_t *arguments);
int tl_link_sdk_main(const json_t *arguments);
int tl_c_flags_main(const json_t *arguments);
int tl_top_main(const json_t *arguments);
int tl_ui_main(const json_t *arguments);
int tl_mcp_main(const json_t *arguments);
int tl_runtime_main(const json_t *arguments);
int tl_service_main(const json_t *arguments);
int tl_help_main(const json_t *arguments);
int tl_completion_main(const json_t *arguments);
