#include "cli/parse.h"

#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define MAX_OPTIONS 32

struct parser {
    const struct tl_option *options;
    char *const *next; // word
    json_t *given;
};

bool tl_asks_for_help(char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return true;
    return false;
}

static int store(struct parser *parser, const struct tl_option *option, const char *text, struct tl_error *err)
{
    json_t *value = option->type == TL_OPTION_FLAG ? json_true() : tl_option_parse(option, text, err);
    if (!value)
        return -1;
    json_t *list = json_object_get(parser->given, option->name);
    int result = 0;
    if (option->type != TL_OPTION_LIST)
        result = json_object_set_new(parser->given, option->name, value);
    else if (list)
        result = json_array_append_new(list, value);
    else
        result = json_object_set_new(parser->given, option->name, json_pack("[o]", value));
    return result < 0 ? tl_fail(err, "out of memory") : 0;
}

// `attached` is a value that was written in the flag's own word, or NULL.
static int take_flag(struct parser *parser, const struct tl_option *option, const char *attached, struct tl_error *err)
{
    char label[TL_OPTION_LABEL_SIZE];
    tl_option_label(option, label);
    if (option->type == TL_OPTION_FLAG)
        return attached ? tl_fail(err, "%s takes no value, not \"%.200s\"", label, attached)
                        : store(parser, option, "", err);
    if (attached)
        return store(parser, option, attached, err);
    if (!*parser->next || strncmp(*parser->next, "--", 2) == 0)
        return tl_fail(err, "%s needs a value: write %s %s", label, label, option->value_name);
    return store(parser, option, *parser->next++, err);
}

static int refuse_flag(const struct parser *parser, const char *typed, struct tl_error *err)
{
    char labels[MAX_OPTIONS][TL_OPTION_LABEL_SIZE];
    struct tl_choices choices = {.typed = typed};
    for (size_t i = 0; i < MAX_OPTIONS && parser->options[i].name; i++)
        if (!parser->options[i].positional && !parser->options[i].hidden)
            tl_choices_add(&choices, tl_option_label(&parser->options[i], labels[i]));
    return tl_fail(err, "this command has no flag %s. Its flags, nearest first: %s", typed, tl_choices_text(&choices));
}

static int take_long(struct parser *parser, const char *word, struct tl_error *err)
{
    char typed[2 * TL_OPTION_LABEL_SIZE], label[TL_OPTION_LABEL_SIZE];
    const char *equals = strchr(word, '=');
    tl_text_copy(typed, sizeof typed, word);
    typed[strcspn(typed, "=")] = '\0';
    for (const struct tl_option *option = parser->options; option->name; option++)
        if (!option->positional && strcmp(tl_option_label(option, label), typed) == 0)
            return take_flag(parser, option, equals ? equals + 1 : NULL, err);
    return refuse_flag(parser, typed, err);
}

static int take_letters(struct parser *parser, const char *word, struct tl_error *err)
{
    for (const char *at = word + 1; *at; at++) {
        const struct tl_option *option = parser->options;
        while (option->name && option->letter != *at)
            option++;
        if (!option->name)
            return take_long(parser, word, err);
        if (option->type != TL_OPTION_FLAG)
            return take_flag(parser, option, at[1] ? at + 1 + (at[1] == '=') : NULL, err);
        if (take_flag(parser, option, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static int take_positional(struct parser *parser, const char *word, struct tl_error *err)
{
    for (const struct tl_option *option = parser->options; option->name; option++)
        if (option->positional && (option->type == TL_OPTION_LIST || !json_object_get(parser->given, option->name)))
            return store(parser, option, word, err);
    // What follows a `=` may be the secret of a setting that lost its flag.
    int size = (int)tl_utf8_cut(word, strcspn(word, "="), 200);
    // And a NATS URL's login may be a bare token.
    if ((strstr(word, "nats://") || strstr(word, "tls://")) && strchr(word, '@'))
        size = TL_MIN(size, (int)(strstr(word, "://") + strlen("://") - word));
    const struct tl_option *stream = tl_option_named(parser->options, "stream");
    return tl_fail(err, "\"%.*s%s\" is one argument too many%s", size, word, word[size] ? "..." : "",
                   stream && !stream->positional ? ". A stream is named with --stream" : "");
}

json_t *tl_parse_words(const struct tl_option *options, char *const *words, struct tl_error *err)
{
    json_auto_t *given = json_object();
    struct parser parser = {options, words, given};
    int result = given ? 0 : tl_fail(err, "out of memory");
    for (bool takes_flags = true; result == 0 && *parser.next;) {
        const char *word = *parser.next++;
        if (!takes_flags || word[0] != '-' || !word[1])
            result = take_positional(&parser, word, err);
        else if (strcmp(word, "--") == 0)
            takes_flags = false;
        else
            result = word[1] == '-' ? take_long(&parser, word, err) : take_letters(&parser, word, err);
    }
    return result == 0 ? json_incref(given) : NULL;
}
