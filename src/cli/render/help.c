#include "cli/render/help.h"

#include <string.h>

#include "cli/command.h"
#include "cli/render/output.h"
#include "wire/json.h"

#define WIDTH 80
#define PAGE_WIDTH 120
#define HELP_COLUMN 24

// Goes on from column `indent`, and ends the last line. A line break in `text` begins a paragraph.
static void add_wrapped(struct tl_buffer *out, const char *text, int indent, int width)
{
    for (int column = indent; *text;) {
        int size = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + size > width) {
            tl_buffer_printf(out, "\n%*s", indent, "");
            column = indent;
        }
        tl_buffer_printf(out, "%s%.*s", column > indent ? " " : "", size, text);
        column += size + (column > indent);
        text += size;
        if (*text == '\n') {
            tl_buffer_printf(out, "\n\n%*s", indent, "");
            column = indent;
        }
        text += *text != '\0';
    }
    tl_buffer_add_text(out, "\n");
}

static void add_spelling(struct tl_buffer *out, const struct tl_option *option)
{
    char label[TL_OPTION_LABEL_SIZE];
    if (option->letter)
        tl_buffer_printf(out, "-%c, ", option->letter);
    tl_buffer_add_text(out, tl_option_label(option, label));
    if (option->positional && option->type == TL_OPTION_LIST)
        tl_buffer_add_text(out, "...");
    if (!option->positional && option->value_name)
        tl_buffer_printf(out, " %s", option->value_name);
}

static void add_meaning(struct tl_buffer *out, const struct tl_option *option)
{
    tl_buffer_add_text(out, option->help);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        tl_buffer_printf(out, "%s`%s`", choice == option->choices ? ": " : ", ", *choice);
}

static void add_synopsis(struct tl_buffer *out, const struct tl_usage *usage)
{
    bool has_flags = false;
    tl_buffer_printf(out, "tatolab %s", usage->name);
    for (const struct tl_option *option = usage->options; option->name; option++) {
        has_flags |= !option->positional && !option->required && !option->hidden;
        if (!option->positional && !option->required)
            continue;
        tl_buffer_add_text(out, option->required ? " " : " [");
        add_spelling(out, option);
        tl_buffer_add_text(out, option->required ? "" : "]");
    }
    tl_buffer_add_text(out, has_flags ? " [OPTIONS]" : "");
}

static void add_option(struct tl_buffer *out, const struct tl_option *option)
{
    size_t start = out->size;
    tl_buffer_add_text(out, "  ");
    add_spelling(out, option);
    int used = (int)(out->size - start);
    bool fits = used + 2 <= HELP_COLUMN;
    tl_buffer_printf(out, "%s%*s", fits ? "" : "\n", fits ? HELP_COLUMN - used : HELP_COLUMN, "");

    TL_AUTO_BUFFER struct tl_buffer meaning = {0};
    add_meaning(&meaning, option);
    if (option->fallback)
        tl_buffer_printf(&meaning, " (default: %s)", option->fallback);
    add_wrapped(out, tl_buffer_text(&meaning), HELP_COLUMN, WIDTH);
}

void tl_print_help(const struct tl_usage *usage)
{
    struct tl_buffer *out = tl_out();
    tl_buffer_printf(out, "%s.\n\nUsage: ", usage->summary);
    add_synopsis(out, usage);
    tl_buffer_add_text(out, "\n\n");
    if (usage->details) {
        add_wrapped(out, usage->details, 0, WIDTH);
        tl_buffer_add_text(out, "\n");
    }
    tl_buffer_add_text(out, "Options:\n");
    for (const struct tl_option *option = usage->options; option->name; option++)
        if (!option->hidden)
            add_option(out, option);
    add_option(out, &(struct tl_option){.name = "help", .letter = 'h', .help = "Show this help"});

    tl_buffer_add_text(out, "\nExamples:\n");
    for (const char *line = usage->examples; *line; line += *line == '\n') {
        int size = (int)strcspn(line, "\n");
        tl_buffer_printf(out, "  %.*s\n", size, line);
        line += size;
    }
}

void tl_add_overview(struct tl_buffer *out)
{
    tl_buffer_add_text(out, "Run realtime streams, and look inside them without slowing them.\n\n"
                            "Usage: tatolab COMMAND [OPTIONS]\n");
    for (const struct tl_command *command = tl_commands; command->usage; command++) {
        if (command->heading)
            tl_buffer_printf(out, "\n%s:\n", command->heading);
        tl_buffer_printf(out, "  %-12s%s\n", command->usage->name, command->usage->summary);
    }
    tl_buffer_add_text(out, "\nBegin with `tatolab new my-stream`. `tatolab --version` prints the version.");
}

static void add_reference(struct tl_buffer *out, const struct tl_usage *usage)
{
    tl_buffer_printf(out, "\n## %s\n\n%s: `", usage->name, usage->summary);
    add_synopsis(out, usage);
    tl_buffer_add_text(out, "`\n\n");
    if (usage->details) {
        add_wrapped(out, usage->details, 0, PAGE_WIDTH);
        tl_buffer_add_text(out, "\n");
    }
    const char *header = "| Option | Default | Meaning |\n|---|---|---|\n";
    for (const struct tl_option *option = usage->options; option->name; option++) {
        if (option->hidden)
            continue;
        tl_buffer_printf(out, "%s| `", header);
        header = "";
        add_spelling(out, option);
        tl_buffer_printf(out, option->fallback ? "` | `%s` | " : "` | %s| ", option->fallback ? option->fallback : "");
        add_meaning(out, option);
        tl_buffer_add_text(out, " |\n");
    }
    tl_buffer_printf(out, "%s```sh\n%s\n```\n", *header ? "" : "\n", usage->examples);
}

int tl_help_main(const json_t *arguments)
{
    struct tl_error err;
    const char *name = tl_json_get_text(arguments, "command", NULL);
    const struct tl_command *command = name ? tl_command_find(name, &err) : NULL;
    if (name && !command) {
        tl_eprint_error(err.message);
        return TL_EXIT_USAGE;
    }
    if (command) {
        tl_print_help(command->usage);
    } else if (tl_json_get_bool(arguments, "markdown")) {
        for (command = tl_commands; command->usage; command++)
            add_reference(tl_out(), command->usage);
    } else {
        tl_add_overview(tl_out());
        tl_out_text("\n");
    }
    return TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "command",
     .type = TL_OPTION_TEXT,
     .value_name = "COMMAND",
     .positional = true,
     .help = "The command to explain"},
    {.name = "markdown", .hidden = true, .help = "Print the reference of docs/reference/commands.md"},
    {0},
};

const struct tl_usage tl_help_usage = {
    .name = "help",
    .summary = "List the commands, or explain one",
    .examples = "tatolab help tap",
    .options = options,
};
