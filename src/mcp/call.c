#include "mcp/call.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/advice.h"
#include "mcp/abridge.h"
#include "wire/json.h"

#define MAX_NOTES 8
#define NOTE_BYTES 600

void tl_mcp_hint(struct tl_mcp_answer *answer, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(answer->hints, tl_json_text(text));
}

static void take_note(void *user, const char *text)
{
    struct tl_mcp_answer *answer = user;
    if (answer->notes++ >= MAX_NOTES)
        return;
    json_auto_t *note = tl_json_text(text);
    json_array_append_new(answer->hints, tl_mcp_abridge(note, NOTE_BYTES, &(bool){false}));
}

// A call of the tool that does it, if that is offered. An option that the tool lacks only says how a command prints.
static void word_step(void *user, const struct tl_next_step *step, struct tl_buffer *out)
{
    const struct tl_mcp_answer *answer = user;
    const struct tl_mcp_tool *tool = tl_mcp_tools;
    while (tool->name && strcmp(tool->command, step->operation) != 0)
        tool++;
    if (!tool->name || !tl_mcp_tool_is_offered(answer->host, tool)) {
        tl_buffer_printf(out, "%s (in a shell)", tl_word_step(NULL, step).text);
        return;
    }
    json_auto_t *arguments = tl_next_step_arguments(step);
    const char *name = NULL, *separator = "";
    json_t *value = NULL;
    tl_buffer_printf(out, "%s(", tool->name);
    json_object_foreach(arguments, name, value) {
        if (!tl_mcp_argument_named(tool, name))
            continue;
        tl_buffer_printf(out, "%s%s=", separator, name);
        tl_json_add(out, value);
        separator = ", ";
    }
    tl_buffer_add_text(out, ")");
}

static bool word_option(void *user, const char *option, struct tl_phrase *out)
{
    const struct tl_mcp_answer *answer = user;
    const struct tl_mcp_argument *argument = tl_mcp_argument_named(answer->tool, option);
    bool is_withheld = argument && argument->controls && !answer->host->may_control;
    snprintf(out->text, sizeof out->text, "`%s`%s", option,
             is_withheld ? ", once the user has started this server with --control" : "");
    return argument != NULL;
}

// To JSON Schema, 3.0 is an integer.
static json_t *with_whole_numbers(const json_t *given)
{
    json_t *copy = json_object(), *value = NULL;
    const char *key = NULL;
    json_object_foreach((json_t *)given, key, value) {
        double real = json_real_value(value);
        bool is_whole = json_is_real(value) && fabs(real) < 1e15 && real == floor(real);
        json_object_set_new(copy, key, is_whole ? json_integer((json_int_t)real) : json_incref(value));
    }
    return copy;
}

static int check_arguments(struct tl_mcp_answer *answer, const json_t *given, struct tl_error *err)
{
    struct tl_option options[TL_MCP_MAX_ARGUMENTS + 1];
    tl_mcp_tool_options(answer->host, answer->tool, options);
    json_auto_t *whole = with_whole_numbers(given);
    answer->arguments = tl_options_complete(options, whole, err);
    for (const struct tl_mcp_argument *argument = answer->tool->arguments; argument->name; argument++) {
        double value = json_number_value(json_object_get(answer->arguments, argument->name));
        if (argument->most && value > (double)argument->most) {
            json_object_set_new(answer->arguments, argument->name, json_integer(argument->most));
            tl_mcp_hint(answer, "`%s` was lowered to %jd, the most for one call", argument->name,
                        (intmax_t)argument->most);
        }
    }
    return answer->arguments ? 0 : TL_BAD_ARGUMENTS;
}

// Agents often spell out a default, which an operation could take for a wish that conflicts with another.
static json_t *arguments_for(const struct tl_operation *operation, const json_t *arguments)
{
    json_t *passed = json_object();
    for (const struct tl_option *option = operation->usage.options; option->name; option++) {
        json_t *value = json_object_get(arguments, option->name);
        json_auto_t *fallback = option->fallback ? tl_option_parse(option, option->fallback, NULL) : NULL;
        if (value && !json_equal(value, fallback))
            json_object_set(passed, option->name, value);
    }
    return passed;
}

static int run(struct tl_mcp_answer *answer, struct tl_error *err)
{
    const struct tl_mcp_tool *tool = answer->tool;
    const struct tl_operation *operation = tl_operation_named(tool->command);
    json_auto_t *arguments = arguments_for(operation, answer->arguments);
    if (tool->prepare)
        tool->prepare(answer, arguments);
    int status = answer->host->run(operation, arguments, &answer->caller, &answer->value, err);
    if (answer->notes > MAX_NOTES)
        tl_mcp_hint(answer, "%zu more notes were left out", answer->notes - MAX_NOTES);
    if (status == TL_CANCELLED)
        tl_fail(err, "%s was not done in %d s: ask for less", tool->name, TL_MCP_CALL_SECONDS);
    // The frames that it did get are an answer.
    if (status < 0 && json_array_size(answer->images)) {
        json_array_append_new(answer->hints, tl_json_text(err->message));
        status = 0;
    }
    return status == 0 && tool->present ? tool->present(answer, err) : status;
}

static json_t *fail(const struct tl_mcp_answer *answer, int status, const struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_add_text(&text, err->message);
    for (size_t i = 0; i < json_array_size(answer->hints); i++)
        tl_buffer_printf(&text, "\n%s", json_string_value(json_array_get(answer->hints, i)));
    if (status == TL_BAD_ARGUMENTS)
        tl_buffer_printf(&text, "\nCorrect the arguments, and call %s again.", answer->tool->name);
    else if (answer->tool->advice && status != TL_NO_RUNTIME)
        tl_buffer_printf(&text, "\n%s", answer->tool->advice);
    return tl_mcp_failure(tl_buffer_text(&text));
}

static json_t *succeed(struct tl_mcp_answer *answer)
{
    if (answer->was_abridged)
        tl_mcp_hint(answer,
                    "Long values were shortened, where you see \"…\". `tatolab %s` in a shell prints them whole",
                    answer->tool->command);
    if (json_array_size(answer->hints))
        json_object_set(answer->value, "hints", answer->hints);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add(&text, answer->value);
    // Some clients drop the images of a result that has structured content.
    json_t *structured = json_array_size(answer->images) ? NULL : answer->value;
    json_t *block = json_pack("{ssso}", "type", "text", "text", tl_json_text(tl_buffer_text(&text)));
    if (json_array_append_new(answer->images, block) < 0 || text.failed || !answer->value)
        return NULL;
    return json_pack("{sOsO*sb}", "content", answer->images, "structuredContent", structured, "isError", false);
}

json_t *tl_mcp_call(const struct tl_mcp_host *host, const struct tl_mcp_tool *tool, const json_t *given, int cancel_fd)
{
    struct tl_error err;
    json_auto_t *items = json_array(), *images = json_array(), *hints = json_array();
    struct tl_mcp_answer answer = {host, tool, .items = items, .images = images, .hints = hints};
    answer.caller = (struct tl_caller){
        .cancel_fd = cancel_fd, .user = &answer, .note = take_note, .word_step = word_step, .word_option = word_option};
    int status = check_arguments(&answer, given, &err);
    if (status == 0)
        status = run(&answer, &err);
    json_t *result = status == 0 ? succeed(&answer) : fail(&answer, status, &err);
    json_decref(answer.arguments);
    json_decref(answer.value);
    return result;
}
