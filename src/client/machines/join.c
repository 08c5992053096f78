// `join` and `leave`. The stored file is the truth; a runtime that is running is then told to read it again.
#include <string.h>
#include <unistd.h>

#include "base/paths.h"
#include "client/machines/machines.h"
#include "wire/joined.h"
#include "wire/servers.h"

// The runtime may have another folder than this command. Links are left as they are: renewing a certificate moves one.
static int add_files(json_t *joined, const json_t *arguments, struct tl_error *err)
{
    static const char *const keys[] = {"creds", "tls_ca", "tls_cert", "tls_key"};
    for (size_t i = 0; i < TL_LENGTH(keys); i++) {
        const char *typed = tl_json_get_text(arguments, keys[i], NULL);
        char folder[PATH_MAX] = "";
        if (!typed)
            continue;
        if (*typed != '/' && !getcwd(folder, sizeof folder))
            return tl_fail_errno(err, "cannot find %s", typed);
        TL_AUTO_BUFFER struct tl_buffer path = {0};
        tl_buffer_printf(&path, "%s%s%s", folder, *folder ? "/" : "", typed);
        if (json_object_set_new(joined, keys[i], tl_json_escape_bytes(tl_buffer_text(&path))) < 0)
            return tl_fail(err, "out of memory");
    }
    return 0;
}

// A shell without TATOLAB_MACHINE must not rename a machine whose runtime was given it.
static int choose_name(const struct tl_call *call, char name[TL_NAME_SIZE], struct tl_error *err)
{
    const char *chosen = getenv("TATOLAB_MACHINE");
    json_auto_t *graphs = NULL;
    if (chosen && *chosen)
        tl_machine_name(name);
    else if (tl_ask_if_running(call, "graph", &graphs, err) < 0)
        return -1;
    else if (graphs)
        tl_name_cast(tl_json_get_text(graphs, "machine", ""), name);
    else
        tl_joined_machine_name(name);
    return *name ? 0 : tl_fail(err, "this machine has no name: set TATOLAB_MACHINE to one");
}

static json_t *describe(const struct tl_call *call, struct tl_error *err)
{
    const json_t *arguments = call->arguments;
    char name[TL_NAME_SIZE], launcher[PATH_MAX], identity[TL_ID_SIZE];
    if (choose_name(call, name, err) < 0 || tl_own_launcher(launcher, err) < 0)
        return NULL;
    json_auto_t *before = NULL;
    tl_joined_read(&before, NULL); // to join is how a damaged one is fixed
    tl_make_id(identity, 'M');
    json_auto_t *joined = json_pack(
        "{sisOssssso}", "version", TL_JOINED_VERSION, "url", json_object_get(arguments, "url"), "machine", name,
        "identity", tl_json_get_text(before, "identity", identity), "launcher", tl_json_escape_bytes(launcher));
    if (!joined)
        tl_fail(err, "out of memory");
    return joined && add_files(joined, arguments, err) == 0 ? json_incref(joined) : NULL;
}

static int check_name(const json_t *joined, const json_t *machines, const char *url, struct tl_error *err)
{
    for (size_t i = 0; i < json_array_size(machines); i++) {
        const json_t *other = json_array_get(machines, i);
        if (json_equal(json_object_get(other, "name"), json_object_get(joined, "machine")) &&
            !json_equal(json_object_get(other, "identity"), json_object_get(joined, "identity")))
            return tl_fail(err,
                           "the machine name %s is in use on %s. Choose another: TATOLAB_MACHINE=NAME tatolab join URL",
                           tl_json_get_text(joined, "machine", ""), url);
    }
    return 0;
}

static int tell_runtime(const struct tl_call *call, const char *done, struct tl_error *err)
{
    json_auto_t *answer = NULL;
    if (tl_ask_if_running(call, "rejoin", &answer, err) < 0)
        return tl_fail(err, "this machine has %s, but its runtime goes on as before until it is restarted: %s", done,
                       err->message);
    if (json_is_false(json_object_get(answer, "connected")) && tl_json_get_bool(answer, "joined"))
        tl_call_note(call, "warning: the runtime is not connected yet, and keeps trying: %s",
                     tl_json_get_text(answer, "reason", ""));
    return 0;
}

static int join(struct tl_call *call, struct tl_error *err)
{
    if (!tl_call_text(call, "tls_cert") != !tl_call_text(call, "tls_key"))
        return tl_call_misused(err, "%s and %s go together: give both", TL_FLAG(call->caller, "tls_cert"),
                               TL_FLAG(call->caller, "tls_key"));
    struct tl_servers servers;
    if (tl_servers_parse(tl_call_text(call, "url"), &servers, err) < 0)
        return -1;
    json_auto_t *joined = describe(call, err);
    if (!joined)
        return -1;
    if (!servers.is_loopback && !servers.wants_tls && !json_object_get(joined, "tls_ca") &&
        !json_object_get(joined, "tls_cert"))
        tl_call_note(call,
                     "warning: without TLS, anyone on the way to %s can read and change the bags%s. Use a tls:// URL",
                     servers.shown, *servers.user ? ", and read the login" : "");

    json_auto_t *found = tl_machines_discover(joined, err);
    if (!found || check_name(joined, json_object_get(found, "machines"), servers.shown, err) < 0 ||
        tl_joined_write(joined, err) < 0 || tell_runtime(call, "joined", err) < 0)
        return -1;
    return tl_call_answer(
        call, json_pack("{sosO}", "url", tl_json_text(servers.shown), "machine", json_object_get(joined, "machine")),
        err);
}

// It has no result when the machine had not joined.
static int leave(struct tl_call *call, struct tl_error *err)
{
    json_auto_t *joined = NULL;
    tl_joined_read(&joined, NULL); // a damaged one is removed too
    int removed = tl_joined_remove(err);
    // Also with no file: it may have been deleted by hand.
    if (removed < 0 || tell_runtime(call, "left", err) < 0)
        return -1;
    if (removed)
        return tl_call_answer(call, json_pack("{so*}", "url", tl_joined_shown_url(joined)), err);
    tl_call_note(call, "this machine has not joined a server");
    return 0;
}

#define FILE_OPTION(key, text)                                                                                         \
    {                                                                                                                  \
        .name = (key), .type = TL_OPTION_PATH, .value_name = "FILE", .help = (text)                                    \
    }

static const struct tl_option join_options[] = {
    {.name = "url",
     .type = TL_OPTION_TEXT,
     .value_name = "URL",
     .positional = true,
     .required = true,
     .help = "`nats://[USER:PASSWORD@]HOST[:PORT]`, or `tls://…`. For a cluster, several with commas between"},
    FILE_OPTION("creds", "Log in with this NATS credentials file"),
    FILE_OPTION("tls_ca", "Use TLS, and trust this CA certificate"),
    FILE_OPTION("tls_cert", "Use TLS, and show the server this client certificate"),
    FILE_OPTION("tls_key", "The client certificate's private key"),
    {0},
};

const struct tl_operation tl_join_operation = {
    .usage =
        {.name = "join",
         .summary = "Join a NATS server, to share `public` outputs with other machines",
         .details =
             "It tries the server first, and if that fails nothing changes. The URL, the files' paths and the "
             "machine's "
             "name are then stored, and hold through restarts. The name is $TATOLAB_MACHINE, else the one that the "
             "machine has. It starts no runtime; one that is running connects at once.",
         .examples = "tatolab join nats://office:4222\n"
                     "TATOLAB_MACHINE=garage tatolab join tls://office:4222 --tls-ca ca.pem --creds garage.creds",
         .options = join_options},
    .changes_streams = true,
    .run = join,
};

const struct tl_operation tl_leave_operation = {
    .usage = {.name = "leave",
              .summary = "Leave the server, and forget it",
              .details = "Streams go on. Links to and from other machines wait until this one joins again.",
              .examples = "tatolab leave",
              .options = (const struct tl_option[]){{0}}},
    .changes_streams = true,
    .run = leave,
};
