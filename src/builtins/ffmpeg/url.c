#include "ffmpeg/url.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libavutil/avstring.h>
#include <libavutil/bprint.h>

// FFmpeg cuts a longer user and password short, which would look like a wrong password.
#define MAX_LOGIN 127

static const char *find_scheme(const char *const *schemes, const char *text)
{
    while (*schemes && !av_stristart(text, *schemes, NULL))
        schemes++;
    return *schemes;
}

// People leave `/`, `#` and `@` unescaped in passwords, so one runs to the last `@`, unless a port number came first.
static const char *find_host(const char *login)
{
    const char *colon = login + strcspn(login, ":/[");
    size_t digits = *colon == ':' ? strspn(colon + 1, "0123456789") : 0;
    bool has_password = *colon == ':' && !(digits >= 1 && digits <= 5 && colon[1 + digits] == '/');
    const char *at = memrchr(login, '@', has_password ? strlen(login) : strcspn(login, "/"));
    return at ? at + 1 : login;
}

static void add_login(AVBPrint *full, const char *login, const char *host)
{
    for (const unsigned char *at = (const unsigned char *)login; (const char *)at < host; at++) {
        bool is_last = (const char *)at + 1 == host;
        bool is_escape = *at == '%' && isxdigit(at[1]) && isxdigit(at[2]);
        if (is_last || is_escape || (*at > ' ' && !strchr("/?#@%[]\"", *at)))
            av_bprint_chars(full, (char)*at, 1);
        else
            av_bprintf(full, "%%%02X", *at);
    }
}

static bool has_blank(const char *text)
{
    while ((unsigned char)*text > ' ')
        text++;
    return *text;
}

int tl_url_parse(const struct tl_url_kind *kind, const char *text, struct tl_url *url, struct tl_error *err)
{
    const char *scheme = find_scheme(kind->schemes, text);
    if (!scheme)
        return tl_fail(err, "%s", kind->wrong_scheme);
    const char *login = text + strlen(scheme), *host = find_host(login);
    int host_size = (int)strcspn(host, "/?#");
    if (host_size == 0 || *host == ':')
        return tl_fail(err, "the URL in %s has no host. Write it as %sUSER:PASSWORD@HOST/PATH", kind->key, scheme);
    const char *port = memrchr(host, ':', (size_t)host_size);
    if (port && !memchr(port, ']', (size_t)(host + host_size - port)) && strtol(port + 1, NULL, 10) > UINT16_MAX)
        return tl_fail(err, "the port in %s is over %d", kind->key, UINT16_MAX);
    if (has_blank(host))
        return tl_fail(err, "the URL in %s has a space or a line break. Remove it, or write a space as %%20",
                       kind->key);

    AVBPrint full;
    av_bprint_init_for_buffer(&full, url->full, sizeof url->full);
    av_bprintf(&full, "%s", scheme);
    add_login(&full, login, host);
    if (full.len - strlen(scheme) > MAX_LOGIN + 1)
        return tl_fail(err, "the user and password in %s take over %d bytes. Use shorter ones", kind->key, MAX_LOGIN);
    av_bprintf(&full, "%s", host);
    if (!av_bprint_is_complete(&full))
        return tl_fail(err, "the URL in %s takes over %zu bytes. Use a shorter one", kind->key, sizeof url->full - 1);

    url->scheme = scheme;
    snprintf(url->shown, sizeof url->shown, "%s%.*s", scheme, host_size, host);
    return 0;
}
