#include "base/secret_patterns.h"

#include <ctype.h>
#include <string.h>

#include "base/util.h"

#define MAX_URL TL_SECRETS_LOOKAHEAD
#define MAX_KEY 64

// `list` has a space before and after each word.
static bool is_among(const char *word, const char *list)
{
    size_t size = strlen(word);
    for (const char *at = list; size && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

// The next run of letters, in lower case. A capital after a small letter begins another.
static bool next_word(const char **at, char word[MAX_KEY])
{
    size_t size = 0;
    while (**at && !isalpha((unsigned char)**at))
        ++*at;
    for (bool is_over = false; !is_over && isalpha((unsigned char)**at); ++*at) {
        if (size < MAX_KEY - 1)
            word[size++] = (char)tolower((unsigned char)**at);
        is_over = islower((unsigned char)**at) && isupper((unsigned char)(*at)[1]);
    }
    word[size] = '\0';
    return size > 0;
}

// Keys such as `max_tokens` and `eos_token` are about a language model, and no secret.
static bool is_models_token(const char *before, const char *word, const char *after, const char *last)
{
    static const char counting[] = " max min num n count total new prompt input output completion image ";
    static const char naming[] = " eos bos eot pad unk sep cls mask stop special ";
    static const char about[] = " count limit budget length len size id ids index rate type file path dir url uri "
                                "endpoint env ttl timeout lifetime expiry ";
    return strstr(word, "tokeniz") || strstr(word, "tokenis") || strcmp(word, "maxtokens") == 0 ||
           (strcmp(word, "tokens") == 0 && is_among(before, counting)) || is_among(before, naming) ||
           is_among(after, about) || (strcmp(after, "per") == 0 && is_among(last, " s sec second minute batch frame "));
}

bool tl_key_is_secret(const char *key)
{
    if (strcasestr(key, "password") || strcasestr(key, "passwd") || strcasestr(key, "passphrase"))
        return true;
    char word[MAX_KEY], before[MAX_KEY] = "";
    for (; next_word(&key, word); memcpy(before, word, sizeof word)) {
        char after[MAX_KEY], last[MAX_KEY];
        const char *ahead = key;
        next_word(&ahead, after);
        next_word(&ahead, last);
        if ((strstr(word, "secret") && !strstr(word, "secretar")) || is_among(word, " pwd apikey authorization ") ||
            (is_among(word, " key keys ") && is_among(before, " api private ")) ||
            (strstr(word, "token") && !is_models_token(before, word, after, last)))
            return true;
    }
    return false;
}

static bool is_secret_name(const char *start, const char *end, bool is_parameter)
{
    char name[MAX_KEY] = {0};
    memcpy(name, start, TL_MIN((size_t)(end - start), sizeof name - 1));
    return tl_key_is_secret(name) ||
           (is_parameter && (strcasecmp(name, "pass") == 0 || strcasecmp(name, "streamid") == 0));
}

// The first of `stops` from `at` on, or `end`.
static const char *find_any(const char *at, const char *end, const char *stops)
{
    while (at < end && *at && !strchr(stops, *at))
        at++;
    return at;
}

// People leave `/`, `#` and `@` unescaped in passwords, so it runs to the last `@`. Where the URL's end is a guess, a
// port number and a `/` rule that out.
static struct tl_slice userinfo_password(struct tl_slice url, bool is_end_known)
{
    const char *colon = find_any(url.start, url.end, ":/[");
    if (colon == url.end || *colon != ':')
        return (struct tl_slice){0};
    const char *after = colon + 1;
    while (after < url.end && isdigit((unsigned char)*after))
        after++;
    bool is_port = after > colon + 1 && after - colon <= 6 && after < url.end && *after == '/';
    const char *at = is_port && !is_end_known ? NULL : memrchr(colon, '@', (size_t)(url.end - colon));
    return at ? (struct tl_slice){colon + 1, at} : (struct tl_slice){0};
}

// Cameras take `?user=…&password=…` too, and some `/user=…_password=…`.
static struct tl_slice parameter_password(struct tl_slice url)
{
    for (const char *mark = url.start; (mark = find_any(mark, url.end, "?&;/_")) < url.end; mark++) {
        const char *equals = find_any(mark + 1, mark + TL_MIN(url.end - mark, (ptrdiff_t)MAX_KEY), "=?&;/");
        bool is_whole_name = *mark != '_' || !memmem(mark, (size_t)(equals - mark), "tokens", strlen("tokens"));
        if (equals < url.end && *equals == '=' && is_whole_name && is_secret_name(mark + 1, equals, true))
            return (struct tl_slice){equals + 1, find_any(equals, url.end, "&;' ")};
    }
    return (struct tl_slice){0};
}

// An RTMP server knows a publisher by all that follows the application's name.
static struct tl_slice stream_key(struct tl_slice url)
{
    const char *path = find_any(url.start, url.end, "/?"), *end = find_any(path, url.end, "' ");
    const char *mark = path < end && *path == '/' ? find_any(path + 1, end, "/?") : path;
    return end - mark > 1 ? (struct tl_slice){mark + 1, end} : (struct tl_slice){0};
}

static bool starts_with(struct tl_slice text, const char *prefix)
{
    return (size_t)(text.end - text.start) >= strlen(prefix) && strncasecmp(text.start, prefix, strlen(prefix)) == 0;
}

// The characters that are sure to end the URL that begins at `scheme`, or NULL when its end is a guess.
static const char *known_end(struct tl_slice text, const char *scheme, enum tl_text_kind kind)
{
    if (kind == TL_TEXT_VALUE && scheme == text.start)
        return "";
    if (kind != TL_TEXT_SOURCE || scheme == text.start)
        return NULL;
    return scheme[-1] == '"' ? "\"\n" : scheme[-1] == '\'' ? "'\n" : NULL;
}

static void find_in_urls(struct tl_slice text, enum tl_text_kind kind, tl_secret_visitor *visit, void *user)
{
    for (const char *at = text.start, *mark; (mark = memmem(at, (size_t)(text.end - at), "://", 3));) {
        const char *scheme = mark;
        while (scheme > at && (isalnum((unsigned char)scheme[-1]) || scheme[-1] == '+'))
            scheme--;
        const char *stops = known_end(text, scheme, kind);
        const char *limit = mark + TL_MIN((size_t)(text.end - mark), MAX_URL);
        const char *next = memmem(mark + 3, (size_t)(limit - mark - 3), "://", 3);
        const char *end = stops ? find_any(mark, limit, stops) : NULL;
        bool is_end_known = end && (!next || next > end);
        at = is_end_known ? end : find_any(mark, next ? next : limit, " \t\r\n\"");

        struct tl_slice whole = {mark, at}, rest = {mark + 3, at};
        struct tl_slice password = userinfo_password(rest, is_end_known);
        if (password.start)
            visit(user, password, whole);
        struct tl_slice key = stream_key((struct tl_slice){password.start ? password.end : rest.start, at});
        if (key.start && starts_with((struct tl_slice){scheme, mark}, "rtmp"))
            visit(user, key, (struct tl_slice){scheme, at});
        for (; (password = parameter_password(rest)).start; rest.start = password.end)
            if (!starts_with(password, TL_SHOWN_TOKEN))
                visit(user, password, whole);
    }
}

// As in `"password": "…"`, `config["token"] = "…"` and `secret: str = b"…"`.
static struct tl_slice literal_after(const char *at, const char *end)
{
    const char *quote = NULL;
    bool is_assigned = false;
    for (const char *limit = at + TL_MIN(end - at, (ptrdiff_t)24); at < limit && !quote; at++) {
        if ((*at == '"' || *at == '\'') && is_assigned)
            quote = at;
        else if (*at == ':' || *at == '=')
            is_assigned = true;
        else if (!(is_assigned && isalpha((unsigned char)*at)) && !(*at && strchr("\"'] ", *at)))
            break;
    }
    return quote ? (struct tl_slice){at, find_any(at, end, *quote == '"' ? "\"\n" : "'\n")} : (struct tl_slice){0};
}

static void find_in_source(struct tl_slice text, tl_secret_visitor *visit, void *user)
{
    for (const char *key = text.start, *end; key < text.end; key = end + (end < text.end)) {
        for (end = key; end < text.end && (isalnum((unsigned char)*end) || *end == '_');)
            end++;
        struct tl_slice literal = is_secret_name(key, end, false) ? literal_after(end, text.end) : (struct tl_slice){0};
        if (literal.start)
            visit(user, literal, (struct tl_slice){key, literal.end});
    }
}

void tl_match_secrets(struct tl_slice text, enum tl_text_kind kind, tl_secret_visitor *visit, void *user)
{
    find_in_urls(text, kind, visit, user);
    if (kind == TL_TEXT_SOURCE)
        find_in_source(text, visit, user);
}
