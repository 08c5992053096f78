#include "bridge/connect.h"

#include <stdio.h>
#include <string.h>

#include "base/error_code.h"
#include "base/fd.h"
#include "base/util.h"
#include "wire/json.h"
#include "wire/servers.h"

#define CONNECT_TIMEOUT_MS 5000
#define LARGEST_FILE (16 * TL_MIB)
#define WORDS_SIZE 128

// OpenSSL's X509_V_ERR codes.
enum {
    NOT_YET_VALID = 9,
    EXPIRED = 10,
    HOST_NAME_MISMATCH = 62,
    IP_ADDRESS_MISMATCH = 64,
};

enum cause {
    UNKNOWN,
    HUNG_UP,
    NOT_NATS,
    BAD_CREDENTIALS
};

// libnats gives these the same status as other failures, so only its text tells them apart.
static const struct {
    const char *text;
    enum cause cause;
} known_texts[] = {
    {"'PONG', got ''", HUNG_UP}, {"alert bad certificate", HUNG_UP}, {"SSL_write", HUNG_UP},
    {"SSL_read", HUNG_UP},       {"instead of 'INFO'", NOT_NATS},    {"nkeys.c", BAD_CREDENTIALS},
};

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
        return tl_fail(err, "%s is no %s: it has no line with `%s`%s", path, what, mark,
                       strcmp(key, "creds") == 0 ? "" : ". It must be PEM: `openssl` converts DER");
    // OpenSSL would ask for it on a terminal, and the bridge has none.
    if (strstr(text.data, "ENCRYPTED PRIVATE KEY") || strstr(text.data, "Proc-Type: 4,ENCRYPTED"))
        return tl_fail(err, "the %s %s is locked with a passphrase: give one without", what, path);
    return 0;
}

static int check_files(const json_t *joined, struct tl_error *err)
{
    if (check_file(joined, "creds", "credentials file", "BEGIN USER NKEY SEED", err) < 0 ||
        check_file(joined, "tls_ca", "CA certificate", "BEGIN CERTIFICATE", err) < 0 ||
        check_file(joined, "tls_cert", "client certificate", "BEGIN CERTIFICATE", err) < 0)
        return -1;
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

// libnats puts a login into JSON as it is.
static const char *escape(const char *text, char escaped[2 * TL_SERVER_SECRET_SIZE])
{
    char *at = escaped;
    for (; *text; *at++ = *text++)
        if (*text == '"' || *text == '\\')
            *at++ = '\\';
    *at = '\0';
    return escaped;
}

static natsStatus set_login(natsOptions *options, const json_t *joined, const struct tl_servers *servers)
{
    TL_AUTO_FREE char *creds = tl_json_unescape_bytes(json_object_get(joined, "creds"));
    natsStatus status = creds ? natsOptions_SetUserCredentialsFromFiles(options, creds, NULL) : NATS_OK;
    if (status != NATS_OK || !*servers->user)
        return status;
    char user[2 * TL_SERVER_SECRET_SIZE], password[2 * TL_SERVER_SECRET_SIZE];
    escape(servers->user, user);
    return *servers->password ? natsOptions_SetUserInfo(options, user, escape(servers->password, password))
                              : natsOptions_SetToken(options, user);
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
        return tl_fail_as(err, TL_ERR_NO_SERVER, "cannot prepare to reach the server %s", servers.shown);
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

// OpenSSL's verdict comes as `handshake error: <code>:<words>:…:cert=…`. Returns the code, or 0.
static long read_verdict(const char *detail, char words[WORDS_SIZE])
{
    static const char lead[] = "handshake error: ";
    const char *start = strstr(detail, lead);
    char *rest = NULL;
    long code = start && strstr(start, ":cert=") ? strtol(start + strlen(lead), &rest, 10) : 0;
    if (code)
        snprintf(words, WORDS_SIZE, "%.*s", (int)strcspn(rest + 1, ":"), rest + 1);
    return code;
}

static int fail_certificate(long code, const char *words, const char *url, struct tl_error *err)
{
    if (code == HOST_NAME_MISMATCH || code == IP_ADDRESS_MISMATCH)
        return tl_fail(err,
                       "the server %s has a certificate for another host name: use one in its subjectAltName, where a "
                       "number needs `IP:` and a name `DNS:`",
                       url);
    bool is_out_of_date = code == NOT_YET_VALID || code == EXPIRED;
    return tl_fail(err, "the server %s has an untrusted certificate (%s): %s", url, words,
                   is_out_of_date ? "check its dates and this machine's clock"
                                  : "--tls-ca must name the certificate of the CA that signed it");
}

// In TLS 1.3 a client learns only after its handshake that it was turned away, and libnats then sees a hang-up.
static int fail_hang_up(const json_t *joined, const char *url, struct tl_error *err)
{
    if (has(joined, "tls_cert"))
        return tl_fail(err, "the server %s hung up, as it does when it does not trust the client certificate", url);
    return tl_fail(
        err, "the server %s hung up, as it does when it wants a client certificate: give --tls-cert and --tls-key",
        url);
}

static enum cause cause_in(const char *text)
{
    for (size_t i = 0; text && i < TL_LENGTH(known_texts); i++)
        if (strstr(text, known_texts[i].text))
            return known_texts[i].cause;
    return UNKNOWN;
}

static int explain(const json_t *joined, natsStatus status, struct tl_error *err)
{
    char words[WORDS_SIZE];
    const char *last = nats_GetLastError(NULL), *place_end = last ? strstr(last, "): ") : NULL;
    const char *detail = place_end ? place_end + strlen("): ") : natsStatus_GetText(status);
    struct tl_servers servers;
    if (tl_servers_parse(tl_json_get_text(joined, "url", ""), &servers, err) < 0)
        return -1;
    const char *url = servers.shown;
    enum cause cause = cause_in(last);
    long verdict = read_verdict(detail, words);
    if (status == NATS_CONNECTION_AUTH_FAILED)
        return fail_login(joined, &servers, err);
    if (status == NATS_SECURE_CONNECTION_WANTED)
        return tl_fail(err, "the server %s does not offer TLS: turn it on there, or use nats:// and no --tls flags",
                       url);
    if (status == NATS_NO_SERVER || status == NATS_TIMEOUT)
        return tl_fail(err, "the server %s is unreachable: check its host and port, and that nats-server runs there",
                       url);
    if (verdict)
        return fail_certificate(verdict, words, url, err);
    bool is_tls = servers.wants_tls || has(joined, "tls_ca") || has(joined, "tls_cert");
    if ((is_tls && status == NATS_CONNECTION_CLOSED) || cause == HUNG_UP)
        return fail_hang_up(joined, url, err);
    if (cause == NOT_NATS)
        return tl_fail(err, "the server %s does not speak NATS: check its port", url);
    if (cause == BAD_CREDENTIALS)
        return tl_fail(err, "cannot log in to the server %s: the credentials file is damaged (%s)", url, detail);
    // libnats's words may quote the server's, and so anything that it was sent.
    bool quotes_login = *servers.user && strstr(detail, *servers.password ? servers.password : servers.user);
    return tl_fail(err, "cannot use the server %s: %.200s", url, quotes_login ? natsStatus_GetText(status) : detail);
}

int tl_connect_fail(const json_t *joined, natsStatus status, struct tl_error *err)
{
    explain(joined, status, err);
    return tl_fail_as(err, TL_ERR_NO_SERVER, "%s", err->message);
}
