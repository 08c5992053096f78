#include "cli/completion/complete.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "wire/json.h"

#define TIMEOUT_S 1

// The command line so far.
struct line {
    const struct tl_option *options;
    const struct tl_option *awaited;    // the flag whose value comes next
    const struct tl_option *positional; // the next one, or the list's end
    bool takes_flags;
    char stream[TL_NAME_SIZE], node[TL_NAME_SIZE];

    const char *word; // being typed
    int value_at;     // past its `--flag=`, if it has one
};

static void offer(const struct line *line, const char *value, const char *about)
{
    const char *typed = line->word + line->value_at;
    if (strncmp(value, typed, strlen(typed)) != 0 || strpbrk(value, "\t\n"))
        return;
    tl_out_printf("%.*s", line->value_at, line->word);
    tl_out_printable(value);
    tl_out_text(*about ? "\t" : "");
    tl_text_add_printable(tl_out(), about, strcspn(about, "\n"), "");
    tl_out_text("\n");
}

static const char *name_of(const json_t *object)
{
    return tl_json_get_text(object, "name", "");
}

static void offer_names(const struct line *line, const json_t *list, const char *about_key)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        offer(line, name_of(json_array_get(list, i)), tl_json_get_text(json_array_get(list, i), about_key, ""));
}

static void give_up(int signal)
{
    (void)signal;
    _exit(TL_EXIT_DONE);
}

// An alarm, as even connecting blocks once a suspended runtime's queue is full.
static json_t *ask(const struct tl_operation *operation)
{
    struct tl_error err;
    json_t *result = NULL;
    signal(SIGALRM, give_up);
    alarm(TIMEOUT_S);
    tl_operation_run(operation, NULL, &(struct tl_caller){.cancel_fd = -1}, &result, &err);
    alarm(0);
    return result;
}

static void offer_node(const struct line *line, const char *kind, const char *stream, const json_t *node)
{
    if (strcmp(kind, "NODE") == 0) {
        offer(line, name_of(node), "");
        return;
    }
    const json_t *ports =
        json_object_get(json_object_get(node, "ports"), strcmp(kind, "ADDRESS") == 0 ? "inputs" : "outputs");
    if (strcmp(kind, "PORT") == 0) {
        if (strcmp(name_of(node), line->node) == 0)
            offer_names(line, ports, "description");
        return;
    }
    for (size_t i = 0; i < json_array_size(ports); i++) {
        char channel[TL_ADDRESS_SIZE];
        snprintf(channel, sizeof channel, "%s/%s/%s", stream, name_of(node), name_of(json_array_get(ports, i)));
        // After --stream the short form is offered, unless the long one has been begun.
        size_t skip = strlen(stream) + 1;
        bool is_short = *line->stream && strncmp(line->word + line->value_at, channel, skip) != 0;
        offer(line, channel + (is_short ? skip : 0), "");
    }
}

static void offer_from_graphs(const struct line *line, const char *kind)
{
    json_auto_t *answer = ask(&tl_graph_operation);
    const json_t *graphs = json_object_get(answer, "streams");
    for (size_t i = 0; i < json_array_size(graphs); i++) {
        const char *stream = tl_json_get_text(json_array_get(graphs, i), "stream", "");
        const json_t *nodes = json_object_get(json_array_get(graphs, i), "nodes");
        if (*line->stream && strcmp(stream, line->stream) != 0)
            continue;
        for (size_t at = 0; at < json_array_size(nodes); at++)
            offer_node(line, kind, stream, json_array_get(nodes, at));
    }
}

static void offer_commands(const struct line *line)
{
    for (const struct tl_command *command = tl_commands; command->usage; command++)
        offer(line, command->usage->name, command->usage->summary);
}

// An option's `value_name` says what it takes, so a new command is completed with no change here.
static void offer_values(const struct line *line, const struct tl_option *option)
{
    const char *kind = option->value_name ? option->value_name : "";
    if (option->type == TL_OPTION_PATH) {
        tl_buffer_clear(tl_out());
        tl_out_text(strcmp(kind, "DIR") == 0 ? "folders\n" : "files\n");
    } else if (option->choices) {
        for (const char *const *choice = option->choices; *choice; choice++)
            offer(line, *choice, "");
    } else if (strcmp(kind, "COMMAND") == 0) {
        offer_commands(line);
    } else if (strcmp(kind, "TYPE") == 0) {
        json_auto_t *types = json_array();
        tl_builtins_describe(types, NULL);
        offer_names(line, types, "help");
    } else if (strcmp(kind, "STREAM") == 0) {
        json_auto_t *answer = ask(&tl_streams_operation);
        offer_names(line, json_object_get(answer, "streams"), "state");
    } else if (strcmp(kind, "NODE") == 0 || strcmp(kind, "PORT") == 0 || strcmp(kind, "CHANNEL") == 0 ||
               strcmp(kind, "ADDRESS") == 0) {
        offer_from_graphs(line, kind);
    }
}

static void offer_flags(const struct line *line)
{
    char label[TL_OPTION_LABEL_SIZE];
    for (const struct tl_option *option = line->options; option->name; option++)
        if (!option->positional && !option->hidden)
            offer(line, tl_option_label(option, label), option->help);
    offer(line, "--help", "Show this command's help");
}

// The flag in `word` that takes a value, if any. `*value` is what of that the word holds, or NULL.
static const struct tl_option *find_valued_flag(const struct line *line, const char *word, const char **value)
{
    char label[TL_OPTION_LABEL_SIZE];
    size_t size = strcspn(word, "=");
    for (const struct tl_option *option = line->options; option->name; option++) {
        if (option->positional || option->type == TL_OPTION_FLAG)
            continue;
        const char *letter = option->letter && word[1] != '-' ? strchr(word, option->letter) : NULL;
        if (letter) {
            *value = letter[1] ? letter + 1 + (letter[1] == '=') : NULL;
            return option;
        }
        if (strlen(tl_option_label(option, label)) == size && strncmp(label, word, size) == 0) {
            *value = word[size] ? word + size + 1 : NULL;
            return option;
        }
    }
    return NULL;
}

static const struct tl_option *positional_from(const struct tl_option *option)
{
    while (option->name && !option->positional)
        option++;
    return option;
}

static void take_word(struct line *line, const char *word)
{
    const struct tl_option *option = line->awaited;
    const char *value = word;
    if (!option && line->takes_flags && *word == '-') {
        line->takes_flags = strcmp(word, "--") != 0;
        option = find_valued_flag(line, word, &value);
    } else if (!option && line->positional->name) {
        option = line->positional;
        line->positional = option->type == TL_OPTION_LIST ? option : positional_from(option + 1);
    }
    line->awaited = value ? NULL : option;
    if (option && value && strcmp(option->name, "stream") == 0)
        tl_name_cast(value, line->stream);
    if (option && value && strcmp(option->name, "node") == 0)
        tl_name_cast(value, line->node);
}

static void offer_arguments(struct line *line)
{
    const struct tl_option *option = line->awaited;
    const char *value = NULL;
    if (!option && line->takes_flags && *line->word == '-') {
        option = find_valued_flag(line, line->word, &value);
        option = value ? option : NULL;
        line->value_at = value ? (int)(value - line->word) : 0;
    } else if (!option && line->positional->name) {
        option = line->positional;
    }
    if (option)
        offer_values(line, option);
    else if (line->takes_flags)
        offer_flags(line);
}

void tl_complete(char *const *words)
{
    tl_out_text("words\n");
    struct line line = {.takes_flags = true, .word = words[0] ? words[0] : ""};
    if (!words[0] || !words[1]) {
        offer_commands(&line);
        if (*line.word == '-') {
            offer(&line, "--help", "List the commands");
            offer(&line, "--version", "Print the version");
        }
        return;
    }
    const struct tl_command *command = tl_command_find(*words++, NULL);
    if (!command)
        return;
    line.options = command->usage->options;
    line.positional = positional_from(line.options);
    for (; words[1]; words++)
        take_word(&line, *words);
    line.word = *words;
    offer_arguments(&line);
}
