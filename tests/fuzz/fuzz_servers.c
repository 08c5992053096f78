// The URLs that `tatolab join` takes. They are only parsed: nothing here connects.
#include "support/fuzz.h"
#include "wire/servers.h"

// No host can hold a `~`, so wherever this shows, it came from the login.
#define MARK "~hunter2~"

static void add_escaped(struct tl_buffer *out, const char *text)
{
    for (; *text; text++)
        tl_buffer_printf(out, "%%%02X", (unsigned char)*text);
}

static void require_same_servers(const struct tl_servers *a, const struct tl_servers *b)
{
    REQUIRE(a->count == b->count && strcmp(a->shown, b->shown) == 0);
    REQUIRE(a->wants_tls == b->wants_tls && a->is_loopback == b->is_loopback);
}

static void check_shown(const struct tl_servers *servers)
{
    TL_AUTO_BUFFER struct tl_buffer list = {0};
    REQUIRE(servers->count >= 1 && servers->count <= TL_SERVERS_MAX);
    for (size_t i = 0; i < servers->count; i++)
        tl_buffer_printf(&list, "%s%s", i ? "," : "", servers->urls[i]);
    REQUIRE(strcmp(tl_buffer_text(&list), servers->shown) == 0 && !strpbrk(servers->shown, "@%~ \t\n"));
    require_printable(list.data, list.size);
    REQUIRE(servers->wants_tls == !!strstr(servers->shown, "tls://"));

    struct tl_servers again;
    REQUIRE(tl_servers_parse(servers->shown, &again, NULL) == 0 && !*again.user && !*again.password);
    require_same_servers(servers, &again);
}

static void check_login(const struct tl_servers *servers)
{
    REQUIRE(*servers->user || !*servers->password);
    if (!*servers->user)
        return;
    const char *host = strstr(servers->shown, "://") + strlen("://");
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_add(&text, servers->shown, (size_t)(host - servers->shown));
    add_escaped(&text, servers->user);
    tl_buffer_add_text(&text, ":");
    add_escaped(&text, servers->password);
    tl_buffer_printf(&text, "@%s", host);

    struct tl_servers again;
    REQUIRE(tl_servers_parse(tl_buffer_text(&text), &again, NULL) == 0);
    REQUIRE(strcmp(again.user, servers->user) == 0 && strcmp(again.password, servers->password) == 0);
    require_same_servers(servers, &again);
}

static void check(const char *text)
{
    struct tl_servers servers;
    struct tl_error err = {0};
    if (tl_servers_parse(text, &servers, &err) == 0) {
        check_shown(&servers);
        check_login(&servers);
        return;
    }
    REQUIRE(strstr(err.message, "URL") && !strchr(err.message, '~'));
    require_printable(err.message, strlen(err.message));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    TL_AUTO_FREE char *text = copy_text(data, size);
    check(text);
    TL_AUTO_BUFFER struct tl_buffer as_password = {0};
    tl_buffer_printf(&as_password, "nats://garage:" MARK "%s" MARK "@127.0.0.1", text);
    check(tl_buffer_text(&as_password));
    return 0;
}
