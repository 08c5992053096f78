#include "client/advice.h"

#include <stdio.h>
#include <string.h>

#include "base/error_code.h"
#include "base/text.h"
#include "wire/json.h"

// NULL for a command that is no operation, such as `new`. Those are advised only with positionals.
static const struct tl_option *option_of(const struct tl_next_step *step, const char *name)
{
    const struct tl_operation *operation = tl_operation_named(step->operation);
    return operation ? tl_option_named(operation->usage.options, name) : NULL;
}

json_t *tl_next_step_arguments(const struct tl_next_step *step)
{
    json_t *arguments = json_object();
    for (const struct tl_next_step_argument *argument = step->arguments; argument->option; argument++) {
        const struct tl_option *option = option_of(step, argument->option);
        bool is_flag = option && option->type == TL_OPTION_FLAG;
        json_object_set_new(arguments, argument->option, is_flag ? json_true() : tl_json_text(argument->value));
    }
    return arguments;
}

struct tl_phrase tl_word_step(const struct tl_caller *caller, const struct tl_next_step *step)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (caller && caller->word_step) {
        caller->word_step(caller->user, step, &text);
    } else {
        tl_buffer_printf(&text, "`tatolab %s", step->operation);
        for (const struct tl_next_step_argument *argument = step->arguments; argument->option; argument++) {
            const struct tl_option *option = option_of(step, argument->option);
            if (option && !option->positional)
                tl_buffer_printf(&text, " %s", tl_word_option(NULL, option).text);
            else if (option && !argument[1].option && argument->value[0] == '-')
                tl_buffer_add_text(&text, " --");
            if (!option || option->type != TL_OPTION_FLAG)
                tl_buffer_printf(&text, " %s", argument->value);
        }
        tl_buffer_add_text(&text, "`");
    }
    struct tl_phrase phrase;
    tl_text_copy(phrase.text, sizeof phrase.text, tl_buffer_text(&text));
    return phrase;
}

struct tl_phrase tl_word_option(const struct tl_caller *caller, const struct tl_option *option)
{
    struct tl_phrase phrase;
    if (!caller || !caller->word_option || !caller->word_option(caller->user, option->name, &phrase))
        tl_option_label(option, phrase.text);
    return phrase;
}

int tl_fail_refused(const struct tl_caller *caller, const json_t *reply, struct tl_error *err)
{
    const char *cause = tl_json_get_text(reply, "error", "the runtime's answer is empty");
    const char *stream = tl_json_get_text(reply, "stream", "STREAM");
    enum tl_error_code code = tl_error_code_named(tl_json_get_text(reply, "code", ""));
    bool is_kept = code == TL_ERR_NAME_KEPT;
    switch (code) {
    case TL_ERR_NOT_RUNNING:
        tl_fail_as(err, code, "%s: %s starts it", cause, TL_NEXT_STEP(caller, "start", {"stream", stream}));
        break;
    case TL_ERR_NOT_READ:
        tl_fail_as(err, code, "%s, or add %s", cause, TL_FLAG(caller, "attach"));
        break;
    case TL_ERR_STREAM_ENDING:
        tl_fail_as(err, code, "%s: load it with %s", cause, TL_NEXT_STEP(caller, "run", {0}));
        break;
    case TL_ERR_STREAM_LIMIT:
        tl_fail_as(err, code, "%s: remove one with %s", cause, TL_NEXT_STEP(caller, "rm", {0}));
        break;
    case TL_ERR_NAME_KEPT:
    case TL_ERR_NAME_ATTACHED:
        tl_fail_as(err, code, "%s. Choose another with %s, or %s that one with %s", cause, TL_FLAG(caller, "name"),
                   is_kept ? "forget" : "end", TL_NEXT_STEP(caller, is_kept ? "rm" : "stop", {"stream", stream}));
        break;
    case TL_ERR_KEPT_FILE_DAMAGED:
        tl_fail_as(err, code, "%s. Fix it and restart the runtime, or forget the stream with %s", cause,
                   TL_NEXT_STEP(caller, "rm", {"stream", stream}));
        break;
    default:
        tl_fail_as(err, code, "%s", cause);
    }
    return TL_REFUSED;
}
