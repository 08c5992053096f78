#include "bridge/connect.h"

#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/util.h"
#include "wire/json.h"
#include "wire/servers.h"

#define CONNECT_TIMEOUT_MS 3000
#define LARGEST_FILE (16 * TL_MIB)

static bool has(const json_t *joined, const char *key)
{
    return json_object_get(joined, key) != NULL;
}

// libnats reads some files late and names none, so each is read here first. `mark` is text that it must hold.
static int check_file(const json_t *joined, const char *key, const char *what, const char *mark, struct tl_error *err)
{
    TL_AUTO_FREE char *path = tl_json_unescape_bytes(json_object_get(joined, key));
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (!path)
        return 0;
    if (tl_read_file(path, &text, LARGEST_FILE, NULL) < 0)
        return tl_fail_errno(err, "cannot read the %s %s", what, path);
    if (!strstr(tl_buffer_text(&text), mark))
        return tl_fail(err, "%s is no %s: it has no line with `%s`", path, what, mark);
    return 0;
}

static int check_files(const json_t *joined, struct tl_error *err)
{
    if (check_file(joined, "creds", "credentials file", "BEGIN USER NKEY SEED", err) < 0 ||
        check_file(joined, "tls_ca", "CA certificate", "BEGIN CERTIFICATE", err) < 0 ||
        check_file(joined, "tls_cert", "client certificate", "BEGIN CERTIFICATE", err) < 0)
        return -1;
    // It would be asked for on a terminal, which the bridge has not.
    return check_file(joined, "tls_key", "private key", "PRIVATE KEY", err);
}

static int set_tls(natsOptions *options, const json_t *joined, const struct tl_servers *servers, struct tl_error *err)
{
    TL_AUTO_FREE char *ca = tl_json_unescape_bytes(json_object_get(joined, "tls_ca"));
    TL_AUTO_FREE char *certificate = tl_json_unescape_bytes(json_object_get(joined, "tls_cert"));
    TL_AUTO_FREE char *key = tl_json_unescape_bytes(json_object_get(joined, "tls_key"));
    if ((servers->wants_tls || ca || certificate) && natsOptions_SetSecure(options, true) != NATS_OK)
        return tl_fail(err, "this libnats cannot use TLS");
    if (ca && natsOptions_LoadCATrustedCertificates(options, ca) != NATS_OK)
        return tl_fail(err, "cannot use the CA certificate %s: it is damaged", ca);
    if (certificate && natsOptions_LoadCertificatesChain(options, certificate, key) != NATS_OK)
        return tl_fail(err, "cannot use the client certificate %s with the key %s: they are damaged, or not a pair",
                       certificate, key ? key : "(none)");
    return 0;
}

static natsStatus set_login(natsOptions *options, const json_t *joined, const struct tl_servers *servers)
{
    TL_AUTO_FREE char *creds = tl_json_unescape_bytes(json_object_get(joined, "creds"));
    natsStatus status = creds ? natsOptions_SetUserCredentialsFromFiles(options, creds, NULL) : NATS_OK;
    if (status != NATS_OK || !*servers->user)
        return status;
    return *servers->password ? natsOptions_SetUserInfo(options, servers->user, servers->password)
                              : natsOptions_SetToken(options, servers->user);
}

static int set_all(natsOptions *options, const json_t *joined, struct tl_error *err)
{
    struct tl_servers servers;
    if (tl_servers_parse(tl_json_get_text(joined, "url", ""), &servers, err) < 0 || check_files(joined, err) < 0)
        return -1;
    const char *urls[TL_SERVERS_MAX];
    for (size_t i = 0; i < servers.count; i++)
        urls[i] = servers.urls[i];
    if (natsOptions_SetServers(options, urls, (int)servers.count) != NATS_OK ||
        natsOptions_SetName(options, tl_json_get_text(joined, "machine", "tatolab")) != NATS_OK ||
        natsOptions_SetTimeout(options, CONNECT_TIMEOUT_MS) != NATS_OK ||
        natsOptions_SetSendAsap(options, true) != NATS_OK || set_login(options, joined, &servers) != NATS_OK)
        return tl_fail(err, "cannot prepare to reach the server %s", servers.shown);
    return set_tls(options, joined, &servers, err);
}

natsOptions *tl_connect_options(const json_t *joined, struct tl_error *err)
{
    natsOptions *options = NULL;
    if (natsOptions_Create(&options) != NATS_OK) {
        tl_fail(err, "cannot start libnats");
        return NULL;
    }
    if (set_all(options, joined, err) == 0)
        return options;
    natsOptions_Destroy(options);
    return NULL;
}

static int fail_login(const json_t *joined, const struct tl_servers *servers, struct tl_error *err)
{
    const char *url = servers->shown;
    if (has(joined, "creds"))
        return tl_fail(err, "the server %s refused the credentials: check that the --creds file is for it", url);
    if (*servers->password)
        return tl_fail(err, "the server %s refused the login: wrong user or password", url);
    if (*servers->user)
        return tl_fail(err, "the server %s refused the login: wrong token, or a user with no password", url);
    return tl_fail(err, "the server %s wants a login: put USER:PASSWORD@ before its host, or give --creds", url);
}

int tl_connect_fail(const json_t *joined, natsStatus status, struct tl_error *err)
{
    char detail[256];
    const char *last = nats_GetLastError(NULL);
    tl_text_copy(detail, sizeof detail, last ? last : "");
    struct tl_servers servers;
    if (tl_servers_parse(tl_json_get_text(joined, "url", ""), &servers, err) < 0)
        return -1;
    if (status == NATS_CONNECTION_AUTH_FAILED)
        return fail_login(joined, &servers, err);
    if (status == NATS_NO_SERVER || status == NATS_TIMEOUT)
        return tl_fail(err, "the server %s is unreachable", servers.shown);
    return tl_fail(err, "cannot use the server %s: %s: %s", servers.shown, natsStatus_GetText(status), detail);
}
