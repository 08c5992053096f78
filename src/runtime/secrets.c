#include "runtime/secrets.h"

#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "wire/json.h"

#define HIDDEN "***"
// Hiding a shorter one wherever it occurs would shred the log, and give it away by the gaps.
#define SHORTEST_SOUGHT 4
#define LONGEST_URL ((size_t)4096)
#define LONGEST_NAME 64

struct span {
    const char *start, *end;
};

static bool is_secret_key(const char *key)
{
    return strcasestr(key, "password") || strcasestr(key, "secret") || strcasestr(key, "token");
}

static bool is_secret_parameter(const char *start, const char *end)
{
    char name[LONGEST_NAME] = {0};
    memcpy(name, start, TL_MIN((size_t)(end - start), sizeof name - 1));
    return is_secret_key(name) || !strcasecmp(name, "pwd") || !strcasecmp(name, "pass") || !strcasecmp(name, "passwd");
}

// The first of `stops` from `at` on, or `end`.
static const char *find_any(const char *at, const char *end, const char *stops)
{
    while (at < end && *at && !strchr(stops, *at))
        at++;
    return at;
}

// People leave `/`, `#` and `@` unescaped in passwords, so it runs to the last `@`, unless a port number came first.
static struct span userinfo_password(struct span url)
{
    const char *colon = find_any(url.start, url.end, ":/[");
    if (colon == url.end || *colon != ':')
        return (struct span){0};
    const char *after = colon + 1;
    while (after < url.end && *after >= '0' && *after <= '9')
        after++;
    bool is_port = after > colon + 1 && after - colon <= 6 && after < url.end && *after == '/';
    const char *at = is_port ? NULL : memrchr(colon, '@', (size_t)(url.end - colon));
    return at ? (struct span){colon + 1, at} : (struct span){0};
}

// Cameras take `?user=…&password=…` too, and some `/user=…_password=…`.
static struct span parameter_password(struct span url)
{
    for (const char *mark = url.start; (mark = find_any(mark, url.end, "?&;/_")) < url.end; mark++) {
        const char *equals = find_any(mark + 1, mark + TL_MIN(url.end - mark, (ptrdiff_t)LONGEST_NAME), "=?&;/");
        if (equals < url.end && *equals == '=' && is_secret_parameter(mark + 1, equals))
            return (struct span){equals + 1, find_any(equals, url.end, "&;'")};
    }
    return (struct span){0};
}

// Finds the passwords in URLs, one after another.
struct url_scan {
    struct span rest; // of the text
    struct span url;  // what is left of the one being read
};

static bool next_password(struct url_scan *scan, struct span *password)
{
    for (;;) {
        *password = scan->url.start ? parameter_password(scan->url) : (struct span){0};
        if (!password->start) {
            const char *mark = memmem(scan->rest.start, (size_t)(scan->rest.end - scan->rest.start), "://", 3);
            if (!mark)
                return false;
            const char *limit = mark + TL_MIN((size_t)(scan->rest.end - mark), LONGEST_URL);
            const char *end = find_any(mark, limit, " \t\r\n\"");
            const char *next_url = memmem(mark + 3, (size_t)(end - mark - 3), "://", 3);
            scan->url = (struct span){mark + 3, next_url ? next_url : end};
            scan->rest.start = scan->url.end;
            *password = userinfo_password(scan->url);
        }
        if (password->start) {
            scan->url.start = password->end;
            return true;
        }
    }
}

static void add_secret(json_t *secrets, const char *text, size_t size)
{
    if (size < SHORTEST_SOUGHT)
        return;
    // Longest first, so that one which holds another is hidden whole.
    size_t at = 0;
    for (; at < json_array_size(secrets) && json_string_length(json_array_get(secrets, at)) >= size; at++)
        if (json_string_length(json_array_get(secrets, at)) == size &&
            memcmp(json_string_value(json_array_get(secrets, at)), text, size) == 0)
            return;
    json_array_insert_new(secrets, at, json_stringn(text, size));
}

// As Python's repr or JSON would show it between `quote`s.
static void add_escaped(json_t *secrets, struct span secret, char quote)
{
    static const char plain[] = "\n\r\t", letters[] = "nrt";
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    for (const char *at = secret.start; at < secret.end; at++) {
        const char *control = *at ? strchr(plain, *at) : NULL;
        if (control || *at == '\\' || *at == quote)
            tl_buffer_add(&text, "\\", 1);
        tl_buffer_add(&text, control ? &letters[control - plain] : at, 1);
    }
    add_secret(secrets, text.data, text.size);
}

// In each form that printing may give it. What is printed is logged a line at a time.
static void add_forms(json_t *secrets, struct span secret)
{
    add_secret(secrets, secret.start, (size_t)(secret.end - secret.start));
    add_escaped(secrets, secret, '\'');
    add_escaped(secrets, secret, '"');
    for (const char *line = secret.start, *end; line < secret.end; line = end + 1) {
        end = find_any(line, secret.end, "\r\n");
        add_secret(secrets, line, (size_t)(end - line));
    }
}

// A config value that is one URL has a known end, so its password may hold anything.
static struct span password_of_value(const json_t *value)
{
    const char *text = json_string_value(value), *end = text + json_string_length(value);
    const char *scheme_end = find_any(text, end, ": ");
    if (strncmp(scheme_end, "://", 3) != 0 || strstr(scheme_end + 3, "://"))
        return (struct span){0};
    const char *colon = find_any(scheme_end + 3, end, ":/[");
    const char *at = *colon == ':' ? memrchr(colon, '@', (size_t)(end - colon)) : NULL;
    return at ? (struct span){colon + 1, at} : (struct span){0};
}

static void collect(json_t *secrets, const json_t *value, bool is_secret)
{
    const char *text = json_string_value(value), *key = NULL;
    json_t *member = NULL;
    if (text && is_secret) {
        add_forms(secrets, (struct span){text, text + json_string_length(value)});
    } else if (text) {
        struct span password = password_of_value(value);
        if (password.start)
            add_forms(secrets, password);
        for (struct url_scan scan = {{text, text + json_string_length(value)}}; next_password(&scan, &password);)
            add_forms(secrets, password);
    }
    json_object_foreach((json_t *)value, key, member)
        collect(secrets, member, is_secret || is_secret_key(key));
    for (size_t i = 0; i < json_array_size(value); i++)
        collect(secrets, json_array_get(value, i), is_secret);
}

void tl_secrets_collect(json_t *secrets, const json_t *config)
{
    collect(secrets, config, false);
}

void tl_secrets_add_all(json_t *secrets, const json_t *values)
{
    collect(secrets, values, true);
}

// Replaces each `secret` in what `out` has from `from` on.
static void hide_one(const json_t *secret, size_t from, struct tl_buffer *out)
{
    const char *sought = json_string_value(secret), *end = out->data + out->size;
    size_t size = json_string_length(secret);
    char *to = memmem(out->data + from, out->size - from, sought, size);
    if (!to)
        return;
    for (const char *at = to; at < end;) {
        to = mempcpy(to, HIDDEN, strlen(HIDDEN)); // shorter than any secret, so this stays behind `at`
        at += size;
        const char *next = memmem(at, (size_t)(end - at), sought, size);
        size_t kept = (size_t)((next ? next : end) - at);
        to = (char *)memmove(to, at, kept) + kept;
        at += kept;
    }
    tl_buffer_resize(out, (size_t)(to - out->data));
}

void tl_secrets_hide(const json_t *secrets, const char *text, size_t size, struct tl_buffer *out)
{
    size_t from = out->size;
    const char *copied = text;
    struct span password;
    for (struct url_scan scan = {{text, text + size}}; next_password(&scan, &password); copied = password.end) {
        tl_buffer_add(out, copied, (size_t)(password.start - copied));
        tl_buffer_add_text(out, HIDDEN);
    }
    tl_buffer_add(out, copied, (size_t)(text + size - copied));
    for (size_t i = 0; out->data && i < json_array_size(secrets); i++)
        hide_one(json_array_get(secrets, i), from, out);
}

static json_t *hide_in_text(const json_t *secrets, const char *text, size_t size)
{
    TL_AUTO_BUFFER struct tl_buffer shown = {0};
    tl_secrets_hide(secrets, text, size, &shown);
    return json_stringn_nocheck(tl_buffer_text(&shown), shown.size);
}

json_t *tl_secrets_hide_text(const json_t *secrets, const char *text)
{
    TL_AUTO_BUFFER struct tl_buffer valid = {0};
    tl_text_add_valid(&valid, text, strlen(text));
    return hide_in_text(secrets, tl_buffer_text(&valid), valid.size);
}

static json_t *hide(const json_t *secrets, const json_t *value, bool by_key, bool is_secret)
{
    struct span password = by_key && !is_secret && json_is_string(value) ? password_of_value(value) : (struct span){0};
    if (password.start) {
        TL_AUTO_BUFFER struct tl_buffer url = {0};
        tl_buffer_printf(&url, "%.*s" HIDDEN "%s", (int)(password.start - json_string_value(value)),
                         json_string_value(value), password.end);
        return hide_in_text(secrets, tl_buffer_text(&url), url.size);
    }
    if (json_is_string(value))
        return is_secret ? json_string(HIDDEN)
                         : hide_in_text(secrets, json_string_value(value), json_string_length(value));
    json_t *copy = json_copy((json_t *)value), *member = NULL;
    const char *key = NULL;
    json_object_foreach((json_t *)value, key, member)
        json_object_set_new(copy, key, hide(secrets, member, by_key, is_secret || (by_key && is_secret_key(key))));
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(copy, i, hide(secrets, json_array_get(value, i), by_key, is_secret));
    return copy;
}

json_t *tl_secrets_hide_json(const json_t *secrets, const json_t *value, bool by_key)
{
    return hide(secrets, value, by_key, false);
}
