#include "mcp/wording.h"

#include <ctype.h>
#include <string.h>

#include "base/util.h"
#include "wire/json.h"

#define COMMAND_START "`tatolab "

static const struct {
    const char *for_people, *for_agents;
} phrases[] = {
    {"SURFACE_ID", "`surface_id`"},
    {"`tatolab run`, `dev` and `start` launch one", "running or starting a stream launches one"},
    {"`tatolab run` or `tatolab dev`", "`tatolab run`"},
    {"frames were saved", "frames were taken"},
};

// The option that `flag`, which begins with a dash, stands for.
static const struct tl_option *find_flag(const struct tl_option *options, const char *flag, size_t size)
{
    for (; options->name; options++) {
        char label[TL_OPTION_LABEL_SIZE];
        tl_option_label(&(struct tl_option){options->name}, label);
        if ((strlen(label) == size && memcmp(label, flag, size) == 0) || (size == 2 && flag[1] == options->letter))
            return options;
    }
    return NULL;
}

static const struct tl_option *next_positional(const struct tl_option **options)
{
    while ((*options)->name && !(*options)->positional)
        ++*options;
    return (*options)->name ? (*options)++ : NULL;
}

static void add_value(struct tl_buffer *out, const struct tl_option *option, const char *word)
{
    size_t size = strlen(word);
    bool is_quoted = size >= 2 && *word == '\'' && word[size - 1] == '\'';
    if (option->type == TL_OPTION_COUNT || option->type == TL_OPTION_FLAG)
        tl_buffer_add_text(out, word);
    else
        tl_json_add_text(out, word + is_quoted, is_quoted ? size - 2 : size);
}

// False when the tool cannot do what the words, which strtok_r has begun on, say.
static bool add_call(struct tl_buffer *out, const struct tl_mcp_host *host, const struct tl_mcp_tool *tool, char **rest)
{
    static const char *const implied[] = {"json", "decode", "detach", "out"};
    struct tl_option offered[TL_MCP_MAX_ARGUMENTS + 1];
    tl_mcp_tool_options(host, tool, offered);
    const struct tl_option *all = tl_mcp_tool_operation(host, tool)->usage.options, *positionals = all;
    const char *separator = "";
    tl_buffer_printf(out, "%s(", tool->name);
    for (const char *word = NULL; (word = strtok_r(NULL, " ", rest));) {
        const struct tl_option *option =
            *word == '-' ? find_flag(all, word, strlen(word)) : next_positional(&positionals);
        if (option && *word == '-')
            word = option->type == TL_OPTION_FLAG ? "true" : strtok_r(NULL, " ", rest);
        if (!option || !word || option->type == TL_OPTION_LIST)
            return false;
        bool is_implied = false;
        for (size_t i = 0; i < TL_LENGTH(implied); i++)
            is_implied |= strcmp(option->name, implied[i]) == 0;
        if (is_implied)
            continue;
        if (!tl_option_named(offered, option->name))
            return false;
        tl_buffer_printf(out, "%s%s=", separator, option->name);
        add_value(out, option, word);
        separator = ", ";
    }
    tl_buffer_add_text(out, ")");
    return true;
}

// Each of these three returns how much of `text` it has put into `out`, or 0.
static size_t take_command(struct tl_buffer *out, const struct tl_mcp_host *host, const char *text)
{
    const char *end = strncmp(text, COMMAND_START, strlen(COMMAND_START)) == 0 ? strchr(text + 1, '`') : NULL;
    if (!end)
        return 0;
    size_t size = (size_t)(end + 1 - text);
    TL_AUTO_FREE char *words = strndup(text + strlen(COMMAND_START), size - strlen(COMMAND_START) - 1);
    char *rest = NULL;
    const char *command = words ? strtok_r(words, " ", &rest) : NULL;
    const struct tl_mcp_tool *tool = tl_mcp_tools;
    while (command && tool->name && strcmp(tool->command, command) != 0)
        tool++;
    TL_AUTO_BUFFER struct tl_buffer call = {0};
    if (command && tool->name && tl_mcp_tool_is_offered(host, tool) && add_call(&call, host, tool, &rest))
        tl_buffer_add(out, call.data, call.size);
    else
        tl_buffer_printf(out, "%.*s (in a shell)", (int)size, text);
    return size;
}

static size_t take_flag(struct tl_buffer *out, const struct tl_mcp_host *host, const struct tl_mcp_tool *tool,
                        const char *text)
{
    bool is_quoted = *text == '`';
    const char *flag = text + is_quoted;
    size_t size = strncmp(flag, "--", 2) == 0 ? strspn(flag, "-abcdefghijklmnopqrstuvwxyz") : 0;
    if (size <= 2 || (is_quoted && flag[size] != '`'))
        return 0;
    for (const struct tl_mcp_argument *argument = tool->arguments; argument->name; argument++) {
        if (find_flag((struct tl_option[]){{argument->name}, {0}}, flag, size)) {
            bool is_withheld = argument->controls && !host->may_control;
            tl_buffer_printf(out, "`%s`%s", argument->name,
                             is_withheld ? ", once the user has started this server with --control" : "");
            return is_quoted ? size + 2 : size;
        }
    }
    return 0;
}

static size_t take_phrase(struct tl_buffer *out, const struct tl_mcp_host *host, const char *text)
{
    for (size_t i = 0; i < TL_LENGTH(phrases); i++) {
        if (strncmp(text, phrases[i].for_people, strlen(phrases[i].for_people)) == 0) {
            if (!take_command(out, host, phrases[i].for_agents))
                tl_buffer_add_text(out, phrases[i].for_agents);
            return strlen(phrases[i].for_people);
        }
    }
    return 0;
}

json_t *tl_mcp_reword(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool, const char *text)
{
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    for (const char *at = text; *at;) {
        size_t size = 0;
        if (at == text || isspace((unsigned char)at[-1]) || at[-1] == '(') {
            size = take_phrase(&out, host, at);
            size = size ? size : take_command(&out, host, at);
            size = size ? size : take_flag(&out, host, tool, at);
        }
        if (!size)
            tl_buffer_add(&out, at, 1);
        at += size ? size : 1;
    }
    return tl_json_text(tl_buffer_text(&out));
}
