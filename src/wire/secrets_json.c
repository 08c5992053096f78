#include "wire/secrets_json.h"

#include <string.h>

#include "base/text.h"
#include "wire/json.h"

void tl_secrets_collect(struct tl_secrets *secrets, const json_t *config, bool is_secret)
{
    TL_AUTO_BUFFER struct tl_buffer number = {0};
    const char *text = json_string_value(config), *key = NULL;
    json_t *member = NULL;
    if (text)
        tl_secrets_add_urls(secrets, text, json_string_length(config));
    if (text && is_secret)
        tl_secrets_add(secrets, text, json_string_length(config));
    if (json_is_number(config) && is_secret) {
        tl_json_add(&number, config);
        tl_secrets_add(secrets, tl_buffer_text(&number), number.size);
        secrets->forms.failed |= number.failed;
    }
    json_object_foreach((json_t *)config, key, member)
        tl_secrets_collect(secrets, member, is_secret || tl_key_is_secret(key));
    for (size_t i = 0; i < json_array_size(config); i++)
        tl_secrets_collect(secrets, json_array_get(config, i), is_secret);
}

// Valid text stays valid: a secret may begin or end inside a character only if it was truncated, or was
// percent-encoded.
static json_t *hide_in_text(const struct tl_secrets *secrets, const char *text, size_t size, enum tl_text_kind kind)
{
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_secrets_hide(secrets, text, size, kind, &shown);
    bool is_same = shown.size == size && memcmp(tl_buffer_text(&shown), text, size) == 0;
    // tl_json_unsigned marks its numbers with a byte that is not valid.
    return shown.failed ? NULL : is_same ? json_stringn_nocheck(text, size) : tl_json_text_n(shown.data, shown.size);
}

json_t *tl_secrets_hide_text(const struct tl_secrets *secrets, const char *text, enum tl_text_kind kind)
{
    TL_AUTO_BUFFER struct tl_buffer valid = {0};
    tl_text_add_valid(&valid, text, strlen(text));
    return valid.failed ? NULL : hide_in_text(secrets, tl_buffer_text(&valid), valid.size, kind);
}

static bool is_known_number(const struct tl_secrets *secrets, const json_t *number)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    if (!secrets || !secrets->forms.size)
        return false;
    tl_json_add(&text, number);
    tl_secrets_hide(secrets, tl_buffer_text(&text), text.size, TL_TEXT_ANY, &shown);
    return text.failed || shown.failed || strcmp(tl_buffer_text(&shown), TL_HIDDEN) == 0;
}

// Two keys that were hidden must not become one.
static int set_under_hidden_key(json_t *object, const json_t *key, json_t *value)
{
    TL_AUTO_BUFFER struct tl_buffer name = {0};
    tl_buffer_add(&name, json_string_value(key), json_string_length(key));
    while (!name.failed && json_object_getn(object, tl_buffer_text(&name), name.size))
        tl_buffer_printf(&name, " %zu", json_object_size(object) + 1);
    return json_object_setn_new(object, key && !name.failed ? tl_buffer_text(&name) : NULL, name.size, value);
}

static json_t *hide(const struct tl_secrets *secrets, const json_t *value, bool is_config, bool is_secret)
{
    enum tl_text_kind kind = is_config ? TL_TEXT_VALUE : TL_TEXT_ANY;
    if (json_is_string(value) && !is_secret)
        return hide_in_text(secrets, json_string_value(value), json_string_length(value), kind);
    if (json_is_string(value) || (json_is_number(value) && (is_secret || is_known_number(secrets, value))))
        return json_string(TL_HIDDEN);
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref((json_t *)value);

    json_auto_t *copy = json_is_object(value) ? json_object() : json_array();
    json_t *member = NULL;
    const char *key = NULL;
    size_t size = 0;
    json_object_keylen_foreach((json_t *)value, key, size, member) {
        json_auto_t *shown_key = hide_in_text(secrets, key, size, kind);
        json_t *shown = hide(secrets, member, is_config, is_secret || (is_config && tl_key_is_secret(key)));
        if (set_under_hidden_key(copy, shown_key, shown) < 0)
            return NULL;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_array_append_new(copy, hide(secrets, json_array_get(value, i), is_config, is_secret)) < 0)
            return NULL;
    return json_incref(copy);
}

json_t *tl_secrets_hide_config(const json_t *config)
{
    return hide(NULL, config, true, false);
}

json_t *tl_secrets_hide_json(const struct tl_secrets *secrets, const json_t *value)
{
    return hide(secrets, value, false, false);
}
