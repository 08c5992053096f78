// The commands. Most present an operation of src/client, whose table they share.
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
    bool launches_runtime;
};

// Ends with a zeroed one.
extern const struct tl_command tl_commands[];

// NULL, with the near ones in `err`, when there is none.
const struct tl_command *tl_command_find(const char *name, struct tl_error *err);

// Says that a command was used wrongly. Returns TL_EXIT_USAGE.
int tl_refuse_usage(const struct tl_usage *usage, const struct tl_error *err);

// Runs it with the words that followed its name, which end with NULL. Returns the exit status.
int tl_command_run(const struct tl_command *command, char *const *words);
// Runs its operation and prints what comes of that. Returns the exit status.
int tl_command_present(const struct tl_command *command, const json_t *arguments);

extern const struct tl_usage tl_link_sdk_usage;
int tl_link_sdk_main(const json_t *arguments);
extern const struct tl_usage tl_c_flags_usage;
int tl_c_flags_main(const json_t *arguments);

extern const struct tl_usage tl_record_usage;
int tl_record_main(const json_t *arguments);

extern const struct tl_usage tl_top_usage;
int tl_top_main(const json_t *arguments);

extern const struct tl_usage tl_join_usage, tl_leave_usage, tl_machines_usage;
int tl_join_main(const json_t *arguments);
int tl_leave_main(const json_t *arguments);
int tl_machines_main(const json_t *arguments);

extern const struct tl_usage tl_ui_usage;
int tl_ui_main(const json_t *arguments);

extern const struct tl_usage tl_new_usage, tl_run_usage, tl_dev_usage, tl_devices_usage, tl_runtime_usage,
    tl_service_usage, tl_mcp_usage, tl_help_usage, tl_nodes_usage, tl_completion_usage, tl_replay_usage;

int tl_new_main(const json_t *arguments);
int tl_run_main(const json_t *arguments);
int tl_dev_main(const json_t *arguments);
int tl_replay_main(const json_t *arguments);
int tl_devices_main(const json_t *arguments);
int tl_nodes_main(const json_t *arguments);
int tl_completion_main(const json_t *arguments);
int tl_runtime_main(const json_t *arguments);
int tl_service_main(const json_t *arguments);
int tl_mcp_main(const json_t *arguments);
int tl_help_main(const json_t *arguments);
