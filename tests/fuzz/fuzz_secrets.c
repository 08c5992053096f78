// The hiding of secrets, in a node's config and in any text.
#include "support/fuzz.h"
#include "wire/json.h"
#include "wire/secrets_json.h"

#define PASSWORD "\x01planted\x02"

// One with a star in it may be spelt again by the stars that hide another, and a number may be a part of a longer one.
static void require_hidden(const struct tl_secrets *secrets, const json_t *value, bool is_secret)
{
    const char *key = NULL, *text = json_string_value(value);
    size_t size = json_string_length(value);
    json_t *member = NULL;
    if (text && is_secret && size >= 4 && !memchr(text, '*', size)) {
        TL_AUTO_BUFFER struct tl_buffer line = {0};
        TL_AUTO_BUFFER struct tl_buffer shown = {0};
        tl_buffer_add_text(&line, "\x03");
        tl_buffer_add(&line, text, size);
        tl_secrets_hide(secrets, line.data, line.size, TL_TEXT_ANY, &shown);
        REQUIRE(!memmem(shown.data, shown.size, text, size));
    }
    json_object_foreach((json_t *)value, key, member)
        require_hidden(secrets, member, is_secret || tl_key_is_secret(key));
    for (size_t i = 0; i < json_array_size(value); i++)
        require_hidden(secrets, json_array_get(value, i), is_secret);
}

// A key may have changed, if it was a URL, so members are compared by their places.
static void compare(const json_t *value, const json_t *shown, bool is_secret)
{
    const char *key = NULL;
    json_t *member = NULL;
    REQUIRE(shown && json_object_size(shown) == json_object_size(value));
    REQUIRE(json_array_size(shown) == json_array_size(value));
    if (is_secret && (json_is_string(value) || json_is_number(value)))
        REQUIRE(json_is_string(shown) && strcmp(json_string_value(shown), TL_HIDDEN) == 0);
    else
        REQUIRE(json_typeof(shown) == json_typeof(value));
    void *other = json_object_iter((json_t *)shown);
    json_object_foreach((json_t *)value, key, member) {
        compare(member, json_object_iter_value(other), is_secret || tl_key_is_secret(key));
        other = json_object_iter_next((json_t *)shown, other);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        compare(json_array_get(value, i), json_array_get(shown, i), is_secret);
}

// Whatever words come before and after it.
static void check_planted(const char *text, size_t size, const char *url)
{
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_buffer_add(&line, text, size / 2);
    tl_buffer_printf(&line, " %s ", url);
    tl_buffer_add(&line, text + size / 2, size - size / 2);
    tl_secrets_hide(NULL, line.data, line.size, TL_TEXT_ANY, &shown);
    REQUIRE(!memmem(shown.data, shown.size, PASSWORD, strlen(PASSWORD)));
}

static void check_text(const struct tl_secrets *secrets, const char *text, size_t size)
{
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_secrets_hide(secrets, text, size, TL_TEXT_ANY, &shown);
    if (!secrets->forms.size && !memmem(text, size, "://", 3))
        REQUIRE(shown.size == size && memcmp(tl_buffer_text(&shown), text, size) == 0);
    tl_secrets_hide(secrets, text, size, TL_TEXT_SOURCE, &shown);
    REQUIRE(tl_secrets_split(secrets, text, size, size / 2) <= size / 2);
    if (!memmem(text, size, PASSWORD, strlen(PASSWORD))) {
        check_planted(text, size, "rtsp://admin:" PASSWORD "@camera:554/main");
        check_planted(text, size, "http://camera/video?user=admin&password=" PASSWORD "&size=large");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *config = parse_json(data, size);
    TL_AUTO_SECRETS struct tl_secrets secrets = {0};
    tl_secrets_collect(&secrets, config, false);
    check_text(&secrets, (const char *)data, size);
    if (!config)
        return 0;
    require_hidden(&secrets, config, false);
    json_decref(tl_secrets_hide_json(&secrets, config));
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    json_auto_t *shown = tl_secrets_hide_config(config);
    compare(config, shown, false);
    tl_json_add(&text, shown);
    json_decref(require_json(&text));
    return 0;
}
