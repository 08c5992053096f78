// The hiding of secrets, in a node's config and in any text.
#include "runtime/secrets.h"
#include "support/fuzz.h"
#include "wire/json.h"

#define PASSWORD "\x01planted\x02"

static void require_hidden(const json_t *secrets, const char *shown, size_t size)
{
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        const char *text = json_string_value(secret);
        // One with a star in it may be spelt again by the stars that hide another.
        if (!memchr(text, '*', json_string_length(secret)))
            REQUIRE(!memmem(shown, size, text, json_string_length(secret)));
    }
}

static void compare(const json_t *secrets, const json_t *value, const json_t *shown, bool is_secret)
{
    const char *key = NULL;
    json_t *member = NULL;
    REQUIRE(shown && json_typeof(shown) == json_typeof(value));
    REQUIRE(json_object_size(shown) == json_object_size(value) && json_array_size(shown) == json_array_size(value));
    if (json_is_string(value)) {
        REQUIRE(!is_secret || strcmp(json_string_value(shown), "***") == 0);
        require_hidden(secrets, json_string_value(shown), json_string_length(shown));
    }
    json_object_foreach((json_t *)value, key, member)
        compare(secrets, member, json_object_get(shown, key),
                is_secret || strcasestr(key, "password") || strcasestr(key, "secret") || strcasestr(key, "token"));
    for (size_t i = 0; i < json_array_size(value); i++)
        compare(secrets, json_array_get(value, i), json_array_get(shown, i), is_secret);
}

// Whatever words come before and after it.
static void check_planted(const char *text, size_t size, const char *url)
{
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_buffer_add(&line, text, size / 2);
    tl_buffer_printf(&line, " %s ", url);
    tl_buffer_add(&line, text + size / 2, size - size / 2);
    tl_secrets_hide(NULL, line.data, line.size, &shown);
    REQUIRE(!memmem(shown.data, shown.size, PASSWORD, strlen(PASSWORD)));
}

static void check_text(const json_t *secrets, const char *text, size_t size)
{
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_secrets_hide(secrets, text, size, &shown);
    require_hidden(secrets, tl_buffer_text(&shown), shown.size);
    if (!json_array_size(secrets) && !memmem(text, size, "://", 3))
        REQUIRE(shown.size == size && memcmp(tl_buffer_text(&shown), text, size) == 0);
    if (!memmem(text, size, PASSWORD, strlen(PASSWORD))) {
        check_planted(text, size, "rtsp://admin:" PASSWORD "@camera:554/main");
        check_planted(text, size, "http://camera/video?user=admin&password=" PASSWORD "&size=large");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *config = parse_json(data, size);
    json_auto_t *secrets = json_array();
    tl_secrets_collect(secrets, config);
    check_text(secrets, (const char *)data, size);
    if (!config)
        return 0;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    json_auto_t *shown = tl_secrets_hide_json(secrets, config, true);
    compare(secrets, config, shown, false);
    tl_json_add(&text, shown);
    json_decref(require_json(&text));
    return 0;
}
