#include "cli/command.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/interrupt.h"
#include "cli/parse.h"
#include "cli/render/help.h"
#include "cli/render/output.h"
#include "cli/render/present.h"
#include "wire/json.h"

#define OWN(name) .usage = &tl_##name##_usage, .main = tl_##name##_main
#define OPERATION(name) .usage = &tl_##name##_operation.usage, .operation = &tl_##name##_operation

const struct tl_command tl_commands[] = {
    {OWN(new), .heading = "Make and run a stream"},
    {OPERATION(run), .print_result = tl_print_kept, .print_item = tl_print_session_item, .attaches = true,
     .if_interrupted = "interrupted: `tatolab streams` shows whether the stream was kept"},
    {OPERATION(dev), .print_item = tl_print_session_item, .attaches = true},
    {OWN(devices)},
    {OWN(nodes)},
    {OWN(link_sdk)},
    {OWN(c_flags)},
    {OPERATION(streams), .heading = "Look inside", .print_result = tl_print_streams},
    {OPERATION(diagnose), .print_result = tl_print_findings, .is_failure = tl_has_problems},
    {OPERATION(graph), .print_result = tl_print_graph},
    {OWN(top)},
    {OPERATION(history), .print_result = tl_print_history},
    {OPERATION(trace), .print_result = tl_print_traces},
    {OWN(ui)},
    {OPERATION(tap), .print_result = tl_print_json, .print_item = tl_print_json_line},
    {OPERATION(logs), .print_result = tl_print_log_list, .print_item = tl_print_record},
    {OPERATION(exchange), .print_item = tl_print_path},
    {OPERATION(repro), .print_result = tl_print_repro},
    {OPERATION(debug), .print_item = tl_print_prompt, .dies_at_once = true},
    {OPERATION(record), .print_result = tl_print_recorded, .print_item = tl_print_progress, .emits_progress = true},
    {OPERATION(replay), .print_item = tl_print_session_item, .attaches = true},
    {OPERATION(export), .print_result = tl_print_exported},
    {OWN(mcp)},
    {OPERATION(stop), .heading = "Manage what runs", .done = "stopped"},
    {OPERATION(start), .done = "started"},
    {OPERATION(restart), .done = "restarted"},
    {OPERATION(set), .print_result = tl_print_changes},
    {OPERATION(send)},
    {OPERATION(rm), .done = "removed"},
    {OPERATION(expose), .print_result = tl_print_level},
    {OWN(runtime)},
    {OWN(service)},
    {OPERATION(join), .heading = "Reach other machines", .print_result = tl_print_joined, .dies_at_once = true},
    {OPERATION(leave), .print_result = tl_print_left, .dies_at_once = true},
    {OPERATION(machines), .print_item = tl_print_machines, .dies_at_once = true},
    {OWN(help), .heading = "Learn more"},
    {OWN(completion)},
    {0},
};

const struct tl_command *tl_command_find(const char *name, struct tl_error *err)
{
    struct tl_choices choices = {.typed = name};
    for (const struct tl_command *command = tl_commands; command->usage; command++) {
        if (strcmp(command->usage->name, name) == 0)
            return command;
        tl_choices_add(&choices, command->usage->name);
    }
    tl_fail(err, "there is no command named %.200s. Nearest: %s, %s, %s. `tatolab help` lists them all", name,
            choices.names[0], choices.names[1], choices.names[2]);
    return NULL;
}

static int refuse_usage(const struct tl_usage *usage, const struct tl_error *err)
{
    tl_eprint_error(err->message);
    tl_eprint("See `tatolab %s --help`.", usage->name);
    return TL_EXIT_USAGE;
}

struct presentation {
    const struct tl_command *command;
    const json_t *arguments;
};

static bool print_item(void *user, const struct tl_item *item)
{
    const struct presentation *presentation = user;
    return presentation->command->print_item(presentation->arguments, item);
}

static void print_note(void *user, const char *text)
{
    (void)user;
    tl_eprint("%s", text);
}

int tl_command_present(const struct tl_command *command, const json_t *arguments)
{
    struct tl_error err;
    bool follows =
        tl_json_get_bool(arguments, "follow") || (command->attaches && !tl_json_get_bool(arguments, "detach"));
    struct presentation presentation = {command, arguments};
    struct tl_caller caller = {-1, &presentation, .note = print_note, .has_stdin = true};
    if (!command->emits_progress || tl_is_screen(STDERR_FILENO))
        caller.emit = print_item;
    if (!command->dies_at_once && (caller.cancel_fd = tl_interrupt_open(follows, &err)) < 0)
        return tl_eprint_error(err.message);

    json_auto_t *result = NULL;
    int status = tl_operation_run(command->operation, arguments, &caller, &result, &err);
    if (result && command->print_result)
        command->print_result(arguments, result);
    if (result && command->done)
        tl_print_done(command->done, result);

    if (status == TL_CANCELLED && !follows) {
        if (command->if_interrupted)
            tl_eprint("%s", command->if_interrupted);
        tl_out_flush();
        tl_interrupt_pass_on();
    }
    if (status == TL_FAILURE_EMITTED || (result && command->is_failure && command->is_failure(result)))
        return TL_EXIT_REFUSED;
    if (status == TL_BAD_ARGUMENTS)
        return refuse_usage(command->usage, &err);
    return status == 0 || status == TL_CANCELLED ? TL_EXIT_DONE : tl_eprint_error(err.message);
}

int tl_command_run(const struct tl_command *command, char *const *words)
{
    if (tl_asks_for_help(words)) {
        tl_print_help(command->usage);
        return TL_EXIT_DONE;
    }
    struct tl_error err;
    json_auto_t *given = tl_parse_words(command->usage->options, words, &err);
    json_auto_t *arguments = given ? tl_options_complete(command->usage->options, given, &err) : NULL;
    if (!arguments)
        return refuse_usage(command->usage, &err);
    return command->main ? command->main(arguments) : tl_command_present(command, given);
}
