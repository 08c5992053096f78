#include "client/option.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "wire/json.h"

// A hundred years, which still fits in nanoseconds when added to a time.
#define MAX_SECONDS 3.2e9

const char *tl_option_label(const struct tl_option *option, char label[TL_OPTION_LABEL_SIZE])
{
    if (option->positional) {
        tl_text_copy(label, TL_OPTION_LABEL_SIZE, option->value_name);
        return label;
    }
    snprintf(label, TL_OPTION_LABEL_SIZE, "--%s", option->name);
    for (char *at = strchr(label, '_'); at; at = strchr(at, '_'))
        *at = '-';
    return label;
}

static void add_what_it_takes(struct tl_buffer *out, const struct tl_option *option)
{
    static const char *const kinds[] = {
        [TL_OPTION_FLAG] = "true or false",
        [TL_OPTION_TEXT] = "some UTF-8 text",
        [TL_OPTION_PATH] = "a path",
        [TL_OPTION_LIST] = "some UTF-8 text each time",
        [TL_OPTION_SECONDS] = "a time above zero, such as 0.5, 200ms, 30s, 10m, 1h30m or 2d",
    };
    if (option->type == TL_OPTION_COUNT)
        tl_buffer_printf(out, "a whole number from %jd to %jd", (intmax_t)option->min, (intmax_t)option->max);
    else if (!option->choices)
        tl_buffer_add_text(out, kinds[option->type]);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        tl_buffer_printf(out, "%s%s", choice == option->choices ? "" : choice[1] ? ", " : " or ", *choice);
}

static json_t *refuse(const struct tl_option *option, const char *text, struct tl_error *err)
{
    char label[TL_OPTION_LABEL_SIZE];
    TL_AUTO_BUFFER struct tl_buffer takes = {0};
    add_what_it_takes(&takes, option);
    // A list holds settings, which may be secret.
    if (option->type != TL_OPTION_LIST)
        tl_buffer_printf(&takes, ", not \"%.200s\"", text);
    tl_fail(err, "%s takes %s", tl_option_label(option, label), tl_buffer_text(&takes));
    return NULL;
}

// Steps over a unit and returns its seconds, or 0.
static double take_unit(const char **text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    for (size_t i = 0; i < TL_LENGTH(units); i++) {
        if (strncmp(*text, units[i].name, strlen(units[i].name)) == 0) {
            *text += strlen(units[i].name);
            return units[i].seconds;
        }
    }
    return 0;
}

static json_t *seconds_value(double seconds)
{
    return seconds > 0 && seconds <= MAX_SECONDS ? json_real(seconds) : NULL;
}

static json_t *parse_seconds(const char *text)
{
    double total = 0;
    for (const char *at = text; *at;) {
        char *end = NULL;
        double amount = strtod(at, &end);
        if (end == at || strspn(at, "0123456789.e-") < (size_t)(end - at) || amount < 0)
            return NULL;
        bool is_bare = at == text && !*end;
        at = end;
        double unit = is_bare ? 1 : take_unit(&at);
        if (unit == 0)
            return NULL;
        total += amount * unit;
    }
    return seconds_value(total);
}

static json_t *count_value(const struct tl_option *option, int64_t count)
{
    return count >= option->min && count <= option->max ? json_integer(count) : NULL;
}

static json_t *parse_count(const struct tl_option *option, const char *text)
{
    char *end = NULL;
    errno = 0;
    int64_t count = strtoll(text, &end, 10);
    return *end || errno ? NULL : count_value(option, count);
}

// NULL for a bad value.
static json_t *parse(const struct tl_option *option, const char *text)
{
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        if (strcasecmp(*choice, text) == 0)
            return json_string(*choice);
    if (!*text || option->choices)
        return NULL;
    switch (option->type) {
    case TL_OPTION_TEXT:
    case TL_OPTION_LIST:
        return json_string(text);
    case TL_OPTION_PATH:
        return json_string_nocheck(text);
    case TL_OPTION_COUNT:
        return parse_count(option, text);
    case TL_OPTION_SECONDS:
        return parse_seconds(text);
    default:
        return NULL;
    }
}

json_t *tl_option_parse(const struct tl_option *option, const char *text, struct tl_error *err)
{
    json_t *value = parse(option, text);
    return value ? value : refuse(option, text, err);
}

// One with a NUL in it would be taken for its first part.
static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool is_list_of_text(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!is_text(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

static json_t *check(const struct tl_option *option, json_t *value, struct tl_error *err)
{
    if (is_text(value) && option->type != TL_OPTION_LIST)
        return tl_option_parse(option, json_string_value(value), err);

    json_t *checked = NULL;
    if (option->type == TL_OPTION_COUNT && json_is_integer(value))
        checked = count_value(option, json_integer_value(value));
    else if (option->type == TL_OPTION_SECONDS)
        checked = seconds_value(json_number_value(value));
    else if ((option->type == TL_OPTION_FLAG && json_is_boolean(value)) ||
             (option->type == TL_OPTION_LIST && is_list_of_text(value)))
        checked = json_incref(value);
    if (checked)
        return checked;
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_json_add(&shown, value);
    return refuse(option, tl_buffer_text(&shown), err);
}

static int refuse_strangers(const struct tl_option *options, const json_t *given, struct tl_error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)given, key, value) {
        struct tl_choices choices = {.typed = key};
        const struct tl_option *option = options;
        for (; option->name && strcmp(option->name, key) != 0; option++)
            tl_choices_add(&choices, option->name);
        if (!option->name)
            return tl_fail(err, "there is no argument named %.200s. There are: %s", key, tl_choices_text(&choices));
    }
    return 0;
}

static int complete(const struct tl_option *option, json_t *value, json_t *arguments, struct tl_error *err)
{
    char label[TL_OPTION_LABEL_SIZE];
    bool is_given = value && !json_is_null(value);
    if (!is_given && option->required)
        return tl_fail(err, "%s is missing. %s", tl_option_label(option, label), option->help);
    if (!is_given && !option->fallback)
        return 0;
    json_t *checked = is_given ? check(option, value, err) : tl_option_parse(option, option->fallback, err);
    if (!checked)
        return -1;
    return json_object_set_new(arguments, option->name, checked) < 0 ? tl_fail(err, "out of memory") : 0;
}

json_t *tl_options_complete(const struct tl_option *options, const json_t *given, struct tl_error *err)
{
    json_auto_t *arguments = json_object();
    int result = arguments ? refuse_strangers(options, given, err) : tl_fail(err, "out of memory");
    for (const struct tl_option *option = options; result == 0 && option->name; option++)
        result = complete(option, json_object_get(given, option->name), arguments, err);
    return result == 0 ? json_incref(arguments) : NULL;
}

const struct tl_option *tl_option_named(const struct tl_option *options, const char *name)
{
    for (; options->name; options++)
        if (strcmp(options->name, name) == 0)
            return options;
    return NULL;
}
