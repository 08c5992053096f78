// A native node's config: checked against its class's fields, and read by name.
#include "node/config.h"

#include <math.h>
#include <string.h>

#include "node/log.h"
#include "wire/json.h"

static const struct {
    const char *name, *phrase;
} types[] = {
    [TL_CONFIG_TEXT] = {"str", "text"},
    [TL_CONFIG_INT] = {"int", "a whole number"},
    [TL_CONFIG_FLOAT] = {"float", "a number"},
    [TL_CONFIG_BOOL] = {"bool", "true or false"},
};

static bool is_bounded(const struct tl_config_field *field)
{
    return field->min != 0 || field->max != 0;
}

static json_t *default_of(const struct tl_config_field *field)
{
    if (!field->fallback)
        return NULL;
    return field->type == TL_CONFIG_TEXT ? json_string(field->fallback)
                                         : json_loads(field->fallback, JSON_DECODE_ANY, NULL);
}

static json_t *describe_bound(const struct tl_config_field *field, double bound)
{
    if (!is_bounded(field))
        return NULL;
    return field->type == TL_CONFIG_INT && fabs(bound) < 1e18 ? json_integer((json_int_t)bound) : json_real(bound);
}

json_t *tl_config_describe(const struct tl_config_field *fields)
{
    json_t *list = json_array();
    for (const struct tl_config_field *field = fields; field && field->name; field++) {
        json_t *choices = field->choices ? json_array() : NULL;
        for (size_t i = 0; field->choices && field->choices[i]; i++)
            json_array_append_new(choices, json_string(field->choices[i]));
        json_array_append_new(list,
                              json_pack("{sssssssbso*so*so*so*}", "name", field->name, "help",
                                        field->help ? field->help : "", "type", types[field->type].name, "required",
                                        field->required, "default", default_of(field), "choices", choices, "min",
                                        describe_bound(field, field->min), "max", describe_bound(field, field->max)));
    }
    return list;
}

static bool has_type(const json_t *value, enum tl_config_type type)
{
    double number = json_number_value(value);
    switch (type) {
    case TL_CONFIG_TEXT:
        return json_is_string(value);
    case TL_CONFIG_INT:
        return json_is_integer(value) || (json_is_real(value) && number == floor(number) && fabs(number) < 1e15);
    case TL_CONFIG_FLOAT:
        return json_is_number(value);
    default:
        return json_is_boolean(value);
    }
}

static int check_choice(const struct tl_config_field *field, const char *text, struct tl_error *err)
{
    struct tl_choices choices = {.typed = text};
    for (size_t i = 0; field->choices[i]; i++) {
        if (strcmp(field->choices[i], text) == 0)
            return 0;
        tl_choices_add(&choices, field->choices[i]);
    }
    return tl_fail(err, "config `%s` cannot be \"%.100s\". Its choices: %s", field->name, text,
                   tl_choices_text(&choices));
}

static int check_value(const struct tl_config_field *field, const json_t *value, struct tl_error *err)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "a mapping", [JSON_ARRAY] = "a list", [JSON_STRING] = "text", [JSON_INTEGER] = "a number",
        [JSON_REAL] = "a fraction",  [JSON_TRUE] = "true",    [JSON_FALSE] = "false", [JSON_NULL] = "None"};
    if (!has_type(value, field->type))
        return tl_fail(err, "config `%s` takes %s, not %s", field->name, types[field->type].phrase,
                       kinds[json_typeof(value)]);
    double number = json_number_value(value);
    if (json_is_number(value) && is_bounded(field) && (number < field->min || number > field->max))
        return tl_fail(err, "config `%s` takes %.15g to %.15g, not %.15g", field->name, field->min, field->max, number);
    return field->choices && json_is_string(value) ? check_choice(field, json_string_value(value), err) : 0;
}

static int check_field(const struct tl_config_field *field, struct tl_error *err)
{
    if ((unsigned)field->type > TL_CONFIG_BOOL)
        return tl_fail(err, "the `type` of config `%s` is no enum tl_config_type", field->name);
    if (field->min > field->max)
        return tl_fail(err, "config `%s` has its `min` above its `max`. Give both, or neither", field->name);
    json_auto_t *fallback = default_of(field);
    if (field->fallback && !fallback)
        return tl_fail(err, "the `fallback` of config `%s` is not %s", field->name, types[field->type].phrase);
    if (fallback && check_value(field, fallback, err) < 0)
        return tl_fail(err, "a `fallback` does not fit: %s", err->message);
    return 0;
}

int tl_config_check_fields(const struct tl_config_field *fields, struct tl_error *err)
{
    for (const struct tl_config_field *field = fields; field && field->name; field++)
        if (check_field(field, err) < 0)
            return -1;
    return 0;
}

static int check_key(const struct tl_config_field *fields, const char *key, struct tl_error *err)
{
    struct tl_choices choices = {.typed = key};
    for (const struct tl_config_field *field = fields; field && field->name; field++) {
        if (strcmp(field->name, key) == 0)
            return 0;
        tl_choices_add(&choices, field->name);
    }
    return tl_fail(err, "there is no config key `%.100s`. Its keys: %s", key, tl_choices_text(&choices));
}

static int settle(json_t *config, const struct tl_config_field *field, struct tl_error *err)
{
    json_t *value = json_object_get(config, field->name);
    if (value && !json_is_null(value))
        return check_value(field, value, err);
    if (field->required)
        return tl_fail(err, "config `%s` is missing: %s", field->name, field->help ? field->help : "it is required");
    json_object_del(config, field->name);
    if (field->fallback && json_object_set_new(config, field->name, default_of(field)) < 0)
        return tl_fail(err, "cannot use the default of config `%s`", field->name);
    return 0;
}

static int complete(json_t *config, const struct tl_config_field *fields, struct tl_error *err)
{
    if (!json_is_object(config))
        return tl_fail(err, "its config must be a mapping, with finite numbers and text that has no NUL");

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(config, key, value)
        if (check_key(fields, key, err) < 0)
            return -1;
    for (const struct tl_config_field *field = fields; field && field->name; field++)
        if (settle(config, field, err) < 0)
            return -1;
    return 0;
}

json_t *tl_config_parse(const struct tl_config_field *fields, const char *text, struct tl_error *err)
{
    json_auto_t *config = json_loads(text, 0, NULL);
    return complete(config, fields, err) < 0 ? NULL : json_incref(config);
}

// A new reference, since the main thread may replace the config meanwhile.
static json_t *value_of(const struct tl_context *ctx, const char *name)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&ctx->live.lock;
    pthread_mutex_lock(lock);
    json_t *value = json_incref(json_object_get(ctx->config, name));
    pthread_mutex_unlock(lock);
    return value;
}

bool tl_config_has(const struct tl_context *ctx, const char *name)
{
    json_auto_t *value = value_of(ctx, name);
    return value != NULL;
}

// A misspelt name would pass for a field with no value.
static json_t *look_up(const struct tl_context *ctx, const char *name)
{
    const struct tl_config_field *field = ctx->class->config;
    while (field && field->name && strcmp(field->name, name) != 0)
        field++;
    if (ctx->page && (!field || !field->name)) {
        struct tl_error err;
        tl_fail(&err, "it asks for the config field %.100s, which its class does not declare", name);
        tl_log_once((struct tl_context *)ctx, err.message, &err, true);
    }
    return value_of(ctx, name);
}

const char *tl_config_text(const struct tl_context *ctx, const char *name)
{
    json_auto_t *value = look_up(ctx, name);
    return json_string_value(value);
}

double tl_config_float(const struct tl_context *ctx, const char *name)
{
    json_auto_t *value = look_up(ctx, name);
    return json_number_value(value);
}

int64_t tl_config_int(const struct tl_context *ctx, const char *name)
{
    json_auto_t *value = look_up(ctx, name);
    double number = json_number_value(value);
    return json_is_integer(value) ? json_integer_value(value) : fabs(number) < 1e18 ? (int64_t)number : 0;
}

bool tl_config_bool(const struct tl_context *ctx, const char *name)
{
    json_auto_t *value = look_up(ctx, name);
    return json_is_true(value);
}

const char *tl_config_json(const struct tl_context *ctx)
{
    return ctx->config_text;
}
