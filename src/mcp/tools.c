#include "mcp/tools.h"

#include <string.h>

#include "base/text.h"
#include "wire/json.h"

bool tl_mcp_tool_is_offered(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool)
{
    return host->may_control || !tl_operation_named(tool->command)->changes_streams;
}

const struct tl_mcp_tool *tl_mcp_tool_find(const struct tl_mcp_host *host, const char *name, struct tl_error *err)
{
    struct tl_choices choices = {.typed = name};
    const char *why = "";
    for (const struct tl_mcp_tool *tool = tl_mcp_tools; tool->name; tool++) {
        bool is_it = strcmp(tool->name, name) == 0, is_offered = tl_mcp_tool_is_offered(host, tool);
        if (is_it && is_offered)
            return tool;
        if (is_it && tool->controls)
            why = " unless the user starts this server as `tatolab mcp --control`";
        if (is_offered)
            tl_choices_add(&choices, tool->name);
    }
    tl_fail(err, "there is no tool named \"%.200s\"%s. The tools: %s", name, why, tl_choices_text(&choices));
    return NULL;
}

const struct tl_mcp_argument *tl_mcp_argument_named(const struct tl_mcp_tool *tool, const char *name)
{
    for (const struct tl_mcp_argument *argument = tool->arguments; argument->name; argument++)
        if (strcmp(argument->name, name) == 0)
            return argument;
    return NULL;
}

void tl_mcp_tool_options(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool,
                         struct tl_option options[TL_MCP_MAX_ARGUMENTS + 1])
{
    const struct tl_option *all = tl_operation_named(tool->command)->usage.options;
    for (const struct tl_mcp_argument *argument = tool->arguments; argument->name; argument++) {
        if (argument->controls && !host->may_control)
            continue;
        const struct tl_option *known = tl_option_named(all, argument->name);
        struct tl_option option = known ? *known : (struct tl_option){argument->name, .type = TL_OPTION_TEXT};
        option.positional = true;
        option.value_name = argument->name;
        option.required |= argument->required;
        option.help = argument->help ? argument->help : option.help;
        option.fallback = argument->fallback ? argument->fallback : option.fallback;
        *options++ = option;
    }
    *options = (struct tl_option){0};
}

static json_t *type_schema(const struct tl_option *option, int64_t most)
{
    switch (option->type) {
    case TL_OPTION_FLAG:
        return json_pack("{ss}", "type", "boolean");
    case TL_OPTION_LIST:
        return json_pack("{sss{ss}}", "type", "array", "items", "type", "string");
    case TL_OPTION_COUNT:
        return json_pack("{sssIsI}", "type", "integer", "minimum", (json_int_t)option->min, "maximum",
                         (json_int_t)(most ? most : option->max));
    case TL_OPTION_SECONDS:
        // Some models' schemas allow only one type. Either is taken all the same.
        return most ? json_pack("{sssI}", "type", "number", "maximum", (json_int_t)most)
                    : json_pack("{ss}", "type", "string");
    default:
        return json_pack("{ss}", "type", "string");
    }
}

static json_t *argument_schema(const struct tl_mcp_tool *tool, const struct tl_option *option)
{
    json_t *schema = type_schema(option, tl_mcp_argument_named(tool, option->name)->most);
    json_object_set_new(schema, "description", json_string(option->help));
    if (option->fallback)
        json_object_set_new(schema, "default", tl_option_parse(option, option->fallback, NULL));
    if (option->choices)
        json_object_set_new(schema, "enum", json_array());
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        json_array_append_new(json_object_get(schema, "enum"), json_string(*choice));
    return schema;
}

static json_t *describe(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool)
{
    struct tl_option options[TL_MCP_MAX_ARGUMENTS + 1];
    tl_mcp_tool_options(host, tool, options);
    json_t *properties = json_object(), *required = json_array();
    for (const struct tl_option *option = options; option->name; option++) {
        json_object_set_new(properties, option->name, argument_schema(tool, option));
        if (option->required)
            json_array_append_new(required, json_string(option->name));
    }
    return json_pack("{sssss{sssososb}s{sbsbsb}}", "name", tool->name, "description", tool->description, "inputSchema",
                     "type", "object", "properties", properties, "required", required, "additionalProperties", false,
                     "annotations", "readOnlyHint", !tool->controls, "destructiveHint", tool->destroys, "openWorldHint",
                     tool->controls);
}

json_t *tl_mcp_tool_list(const struct tl_mcp_host *host)
{
    json_auto_t *tools = json_array();
    for (const struct tl_mcp_tool *tool = tl_mcp_tools; tool->name; tool++)
        if (tl_mcp_tool_is_offered(host, tool) && json_array_append_new(tools, describe(host, tool)) < 0)
            return NULL;
    return json_incref(tools);
}

json_t *tl_mcp_failure(const char *text)
{
    return json_pack("{s[{ssso}]sb}", "content", "type", "text", "text", tl_json_text(text), "isError", true);
}
