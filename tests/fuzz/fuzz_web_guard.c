// What the web inspector reads of a token file, and of a request. The lines are a Host, an Origin and an Authorization.
#include <regex.h>

#include "http/guard.h"
#include "support/fuzz.h"

#define TOKEN "0123456789abcdef"

static bool matches(regex_t *compiled, const char *pattern, const char *text)
{
    if (!compiled->re_nsub)
        REQUIRE(regcomp(compiled, pattern, REG_EXTENDED | REG_ICASE) == 0);
    return text && regexec(compiled, text, 0, NULL, 0) == 0;
}

static void check_token_file(const uint8_t *data, size_t size)
{
    struct tl_error err = {0};
    struct tl_http_guard guard;
    if (tl_http_token_parse((const char *)data, size, guard.token, &err) < 0) {
        REQUIRE(err.message[0]);
        return;
    }
    size_t length = strlen(guard.token);
    REQUIRE(length >= TL_TOKEN_MIN && memmem(data, size, guard.token, length));
    require_printable(guard.token, length);
    TL_AUTO_BUFFER struct tl_buffer escaped = {0};
    tl_http_token_add_escaped(&escaped, guard.token);
    REQUIRE(!strpbrk(escaped.data, " &#+?\"'<>"));
    REQUIRE(tl_http_has_token(&guard, NULL, guard.token) && !tl_http_has_token(&guard, NULL, guard.token + 1));
}

static void check_request(const char *host, const char *origin, const char *authorization)
{
    static regex_t own, site, bearer;
    json_auto_t *names = json_pack("[s]", "box");
    struct tl_http_guard guard = {.token = TOKEN, .host = "0.0.0.0", .names = names, .names_advice = ""};
    bool is_own = matches(&own, "^(localhost|127\\.0\\.0\\.1|\\[::1]|0\\.0\\.0\\.0|box|\\[fd00::2])(:[0-9]+)?$", host);
    bool is_same = !origin || (matches(&site, "^(https?)://", origin) && !strcasecmp(strchr(origin, '/') + 2, host));
    REQUIRE((tl_http_check_site(&guard, host, origin, "fd00::2", NULL) == 0) == (is_own && is_same));
    REQUIRE(!tl_http_is_host_name(host) || !strpbrk(host, "/@[ "));

    bool has_token = matches(&bearer, "^(bearer) +" TOKEN "$", authorization) && strstr(authorization, TOKEN);
    REQUIRE(tl_http_has_token(&guard, authorization, NULL) == has_token);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_token_file(data, size);
    TL_AUTO_FREE char *text = copy_text(data, size);
    char *rest = text;
    const char *host = strsep(&rest, "\n"), *origin = strsep(&rest, "\n");
    check_request(host, origin, rest);
    return 0;
}
