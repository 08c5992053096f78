#include "http/guard.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/util.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define MAKE_ONE "`openssl rand -hex 16` makes a good one"

void tl_http_token_make(char token[TL_TOKEN_SIZE], bool is_for_log)
{
    memset(token, 0, TL_TOKEN_SIZE);
    tl_make_id(stpcpy(token, is_for_log ? TL_SHOWN_TOKEN : ""), 't');
}

int tl_http_token_parse(const char *text, size_t size, char token[TL_TOKEN_SIZE], struct tl_error *err)
{
    const char *end = text + size;
    if (size >= strlen(BYTE_ORDER_MARK) && memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    size = (size_t)(end - text);
    if (size == 0)
        return tl_fail(err, "it is empty. " MAKE_ONE);
    for (const char *at = text; at < end; at++)
        if (*at <= ' ' || *at > '~')
            return tl_fail(err, "a token is one line of ASCII, with no spaces. " MAKE_ONE);
    if (size < TL_TOKEN_MIN || size >= TL_TOKEN_SIZE)
        return tl_fail(err, "a token has %d to %d characters, and this has %zu. " MAKE_ONE, TL_TOKEN_MIN,
                       TL_TOKEN_SIZE - 1, size);
    memset(token, 0, TL_TOKEN_SIZE);
    memcpy(token, text, size);
    return 0;
}

int tl_http_token_read(const char *path, char token[TL_TOKEN_SIZE], bool *is_exposed, struct tl_error *err)
{
    struct stat file;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    TL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) < 0 || tl_read_all(fd, &text, 4 * TL_KIB) < 0)
        return tl_fail_errno(err, "cannot read a token from %s", path);
    if (tl_http_token_parse(tl_buffer_text(&text), text.size, token, err) < 0)
        return tl_fail(err, "cannot use the token in %s: %s", path, err->message);
    *is_exposed = S_ISREG(file.st_mode) && (file.st_mode & S_IROTH);
    return 0;
}

void tl_http_token_add_escaped(struct tl_buffer *out, const char *token)
{
    for (const char *at = token; *at; at++)
        tl_buffer_printf(out, strchr(LETTERS DIGITS "-_~", *at) ? "%c" : "%%%02X", *at);
}

// Constant-time in the token's bytes and length.
static bool is_token(const struct tl_http_guard *guard, const char *offered)
{
    char padded[TL_TOKEN_SIZE] = {0};
    memcpy(padded, offered, strnlen(offered, sizeof padded));
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < sizeof padded; i++)
        difference |= (unsigned char)(padded[i] ^ guard->token[i]);
    return difference == 0;
}

// What follows `prefix`, in any case, or NULL.
static const char *after(const char *text, const char *prefix)
{
    return text && strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool tl_http_has_token(const struct tl_http_guard *guard, const char *authorization, const char *argument)
{
    const char *bearer = after(authorization, "Bearer ");
    return (bearer && is_token(guard, bearer + strspn(bearer, " "))) || (argument && is_token(guard, argument));
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool tl_http_is_host_name(const char *text)
{
    bool is_ipv6 = strchr(text, ':') != strrchr(text, ':');
    return consists_of(text, is_ipv6 ? DIGITS "abcdefABCDEF:." : LETTERS DIGITS ".-_");
}

// Whether a Host header is `name` with any port, since a tunnel has a port of its own.
static bool is_named(const char *host, const char *name)
{
    const char *rest = strchr(name, ':') ? after(after(after(host, "["), name), "]") : after(host, name);
    return *name && rest && (!*rest || (*rest == ':' && consists_of(rest + 1, DIGITS)));
}

// Against DNS rebinding: another site can point its name here, but its pages still send that name.
static bool is_own(const struct tl_http_guard *guard, const char *host, const char *reached)
{
    const char *own[] = {"localhost", "127.0.0.1", "::1", guard->host, reached};
    for (size_t i = 0; i < TL_LENGTH(own); i++)
        if (is_named(host, own[i]))
            return true;
    for (size_t i = 0; i < json_array_size(guard->names); i++)
        if (is_named(host, json_string_value(json_array_get(guard->names, i))))
            return true;
    return false;
}

int tl_http_check_site(const struct tl_http_guard *guard, const char *host, const char *origin, const char *reached,
                       struct tl_error *err)
{
    if (!host || !is_own(guard, host, reached))
        return tl_fail(err, "the request's Host is not this server. Use localhost, or %s", guard->names_advice);
    // A proxy in front may speak HTTPS.
    const char *site = after(origin, "http://") ? after(origin, "http://") : after(origin, "https://");
    if (origin && (!site || strcasecmp(site, host) != 0))
        return tl_fail(err, "the request's Origin is another site: only this server's own page may ask");
    return 0;
}
