#include "wire/servers.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define FORM "write nats://HOST[:PORT] or tls://HOST[:PORT], with USER:PASSWORD@ or TOKEN@ before the host if need be"
#define DEFAULT_PORT 4222
#define HOST_SIZE 256

static size_t scheme_size(const char *text)
{
    if (strncasecmp(text, "tls://", strlen("tls://")) == 0)
        return strlen("tls://");
    return strncasecmp(text, "nats://", strlen("nats://")) == 0 ? strlen("nats://") : 0;
}

// A password may hold a comma, so only one before a scheme ends a URL.
static const char *end_of_url(const char *text)
{
    const char *comma = strchrnul(text, ',');
    while (*comma && !scheme_size(comma + 1 + strspn(comma + 1, " ")))
        comma = strchrnul(comma + 1, ',');
    return comma;
}

// Reads `%XX` as other NATS clients do. False if the result is too long, or holds a control character.
static bool decode(const char *at, const char *end, char out[TL_SERVER_SECRET_SIZE])
{
    size_t size = 0;
    while (at < end && size < TL_SERVER_SECRET_SIZE - 1)
        if ((unsigned char)(out[size++] = tl_percent_next(&at, end)) < ' ')
            return false;
    out[size] = '\0';
    return at == end;
}

static int parse_login(const char *start, const char *end, struct tl_servers *servers, struct tl_error *err)
{
    char user[TL_SERVER_SECRET_SIZE], password[TL_SERVER_SECRET_SIZE] = "";
    const char *colon = memchr(start, ':', (size_t)(end - start));
    if (!decode(start, colon ? colon : end, user) || (colon && !decode(colon + 1, end, password)) || !*user)
        return tl_fail(err, "the URL's user or password is empty, too long or holds a control character");
    if (*servers->user && (strcmp(user, servers->user) != 0 || strcmp(password, servers->password) != 0))
        return tl_fail(err, "the URLs have different users or passwords: a cluster takes one login, so give it once");
    tl_text_copy(servers->user, sizeof servers->user, user);
    tl_text_copy(servers->password, sizeof servers->password, password);
    return 0;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

// Returns where the host ends, or `start` if there is none.
static const char *skip_host(const char *start)
{
    if (*start == '[') {
        const char *close = start + 1 + strspn(start + 1, "0123456789abcdefABCDEF:.");
        return *close == ']' && close > start + 1 ? close + 1 : start;
    }
    while (isalnum((unsigned char)*start) || (*start && strchr("-._", *start)))
        start++;
    return start;
}

static int parse_url(const char *start, const char *end, struct tl_servers *servers, struct tl_error *err)
{
    bool is_tls = scheme_size(start) == strlen("tls://");
    if (!scheme_size(start) && memmem(start, (size_t)(end - start), "://", 3))
        return tl_fail(err, "that is not the URL of a NATS server: " FORM);
    start += scheme_size(start);
    const char *at = memrchr(start, '@', (size_t)(end - start));
    if (at && parse_login(start, at, servers, err) < 0)
        return -1;
    start = at ? at + 1 : start;

    char host[HOST_SIZE], *rest = (char *)skip_host(start);
    int host_size = snprintf(host, sizeof host, "%.*s", (int)(rest - start), start);
    long port = *rest == ':' && isdigit((unsigned char)rest[1]) ? strtol(rest + 1, &rest, 10) : DEFAULT_PORT;
    if (host_size < 1 || host_size >= HOST_SIZE || port < 1 || port > UINT16_MAX || rest + (*rest == '/') != end)
        return tl_fail(err, "the URL has a wrong host or port: " FORM);

    char *url = servers->urls[servers->count++];
    snprintf(url, TL_SERVER_URL_SIZE, "%s://%s:%ld", is_tls ? "tls" : "nats", host, port);
    size_t shown = strlen(servers->shown);
    snprintf(servers->shown + shown, sizeof servers->shown - shown, "%s%s", shown ? "," : "", url);
    servers->wants_tls |= is_tls;
    servers->is_loopback &= is_loopback(host);
    return 0;
}

int tl_servers_parse(const char *text, struct tl_servers *servers, struct tl_error *err)
{
    *servers = (struct tl_servers){.is_loopback = true};
    for (;;) {
        const char *end = end_of_url(text);
        if (servers->count == TL_SERVERS_MAX)
            return tl_fail(err, "give at most %d URLs: a cluster tells of its other servers", TL_SERVERS_MAX);
        if (parse_url(text, end, servers, err) < 0)
            return -1;
        if (!*end)
            return 0;
        text = end + 1 + strspn(end + 1, " ");
    }
}
