#include "node/live_config.h"

#include <string.h>

#include "node/config.h"
#include "node/control.h"
#include "wire/json.h"

void tl_on_config(struct tl_context *ctx, tl_hook hook, const char *const *fields)
{
    ctx->live.hook = hook;
    ctx->live.fields = fields;
}

void tl_on_config_request(struct tl_context *ctx, const char *(*answer)(const char *request))
{
    ctx->live.answer = answer;
}

json_t *tl_live_config_describe(const struct tl_context *ctx)
{
    if (!ctx->live.fields)
        return ctx->live.hook || ctx->live.answer ? json_true() : NULL;
    json_t *fields = json_array();
    for (const char *const *field = ctx->live.fields; ctx->live.hook && *field; field++)
        json_array_append_new(fields, json_string(*field));
    return fields;
}

// As the loader reads `--set`: JSON if it is JSON, but always text for a field of text.
static json_t *parse_value(const struct tl_config_field *field, const char *key, const char *text)
{
    static const char *const python_words[][2] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
    const char *json = text;
    for (size_t i = 0; i < TL_LENGTH(python_words); i++)
        json = strcmp(text, python_words[i][0]) == 0 ? python_words[i][1] : json;
    while (field && field->name && strcmp(field->name, key) != 0)
        field++;
    json_auto_t *value = json_loads(json, JSON_DECODE_ANY, NULL);
    bool is_text = field && field->name && field->type == TL_CONFIG_TEXT;
    return value && (!is_text || json_is_string(value)) ? json_incref(value) : json_string(text);
}

static void swap_config(struct tl_context *ctx, json_t **config)
{
    pthread_mutex_lock(&ctx->live.lock);
    json_t *old = ctx->config;
    ctx->config = *config;
    *config = old;
    pthread_mutex_unlock(&ctx->live.lock);
}

static int apply(struct tl_context *ctx, json_t **config, struct tl_error *err)
{
    // The node may have kept pointers to the texts that do not change.
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(ctx->config, key, value)
        if (json_equal(value, json_object_get(*config, key)) && json_object_set(*config, key, value) < 0)
            return tl_fail(err, "out of memory");
    swap_config(ctx, config);
    tl_fail(err, "it refused the new config, and gave no reason");
    if (ctx->live.hook(ctx, ctx->self, err) == 0)
        return 0;
    swap_config(ctx, config);
    return -1;
}

static json_t *answer_natively(struct tl_context *ctx, const json_t *request, struct tl_error *err)
{
    json_auto_t *given = json_loads(ctx->config_text, 0, NULL);
    const char *key = NULL;
    json_t *text = NULL;
    json_object_foreach(json_object_get(request, "settings"), key, text)
        if (json_object_set_new(given, key, parse_value(ctx->class->config, key, json_string_value(text))) < 0)
            return NULL;
    TL_AUTO_FREE char *config_text = json_dumps(given, 0);
    json_auto_t *config = config_text ? tl_config_parse(ctx->class->config, config_text, err) : NULL;
    bool applies = !tl_json_get_bool(request, "check_only");
    if (!config || (applies && apply(ctx, &config, err) < 0))
        return NULL;
    json_t *reply = json_pack("{sOss}", "config", given, "config_text", config_text);
    if (applies) {
        free(ctx->config_text);
        ctx->config_text = config_text;
        config_text = NULL;
    }
    return reply;
}

static json_t *answer(struct tl_context *ctx, const json_t *request, struct tl_error *err)
{
    if (!ctx->live.answer)
        return answer_natively(ctx, request, err);
    TL_AUTO_FREE char *text = json_dumps(request, 0);
    const char *reply = text ? ctx->live.answer(text) : NULL;
    return reply ? json_loads(reply, 0, NULL) : NULL;
}

void tl_live_config_serve(struct tl_context *ctx)
{
    if (!tl_context_lock(ctx))
        return;
    json_auto_t *request = ctx->live.request;
    ctx->live.request = NULL;
    tl_context_unlock(ctx);
    if (!request)
        return;
    struct tl_error err = {.message = "it could not answer"};
    json_t *reply = answer(ctx, request, &err);
    reply = reply ? reply : json_pack("{so}", "error", tl_json_text(err.message));
    json_object_set_new(reply, "op", json_string("configured"));
    if (tl_context_lock(ctx)) {
        tl_control_send(ctx, reply);
        tl_context_unlock(ctx);
    }
}
