// `join` and `leave`. The stored file is the truth; a runtime that is running is then told to read it again.
#include <string.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/programs.h"
#include "cli/render/output.h"
#include "wire/joined.h"
#include "wire/json.h"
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
static int choose_name(char name[TL_NAME_SIZE], struct tl_error *err)
{
    const char *chosen = getenv("TATOLAB_MACHINE");
    json_auto_t *graphs = NULL;
    if (chosen && *chosen)
        tl_machine_name(name);
    else if (tl_ask_if_running("graph", &graphs, err) < 0)
        return -1;
    else if (graphs)
        tl_name_cast(tl_json_get_text(graphs, "machine", ""), name);
    else
        tl_joined_machine_name(name);
    return *name ? 0 : tl_fail(err, "this machine has no name: set TATOLAB_MACHINE to one");
}

static json_t *describe(const json_t *arguments, struct tl_error *err)
{
    char name[TL_NAME_SIZE], launcher[PATH_MAX], identity[TL_ID_SIZE];
    if (choose_name(name, err) < 0 || tl_own_launcher(launcher, err) < 0)
        return NULL;
    json_auto_t *before = NULL;
    tl_joined_read(&before, NULL); // to join is how a damaged one is mended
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

static int tell_runtime(const char *done, struct tl_error *err)
{
    json_auto_t *answer = NULL;
    if (tl_ask_if_running("rejoin", &answer, err) < 0)
        return tl_fail(err, "this machine has %s, but its runtime goes on as before until it is restarted: %s", done,
                       err->message);
    if (json_is_false(json_object_get(answer, "connected")) && tl_json_get_bool(answer, "joined"))
        tl_say("warning: the runtime is not connected yet, and keeps trying: %s",
               tl_json_get_text(answer, "reason", ""));
    return 0;
}

static int join(const json_t *arguments, struct tl_error *err)
{
    struct tl_servers servers;
    if (tl_servers_parse(tl_json_get_text(arguments, "url", ""), &servers, err) < 0)
        return -1;
    json_auto_t *joined = describe(arguments, err);
    if (!joined)
        return -1;
    if (!servers.is_loopback && !servers.wants_tls && !json_object_get(joined, "tls_ca") &&
        !json_object_get(joined, "tls_cert"))
        tl_say("warning: without TLS, anyone on the way to %s can read and change the bags%s. Use a tls:// URL",
               servers.shown, *servers.user ? ", and read the login" : "");

    json_auto_t *survey = tl_survey(joined, err);
    if (!survey || check_name(joined, json_object_get(survey, "machines"), servers.shown, err) < 0 ||
        tl_joined_write(joined, err) < 0 || tell_runtime("joined", err) < 0)
        return -1;
    tl_buffer_printf(tl_out(), "joined %s as %s\n", servers.shown, tl_json_get_text(joined, "machine", ""));
    return 0;
}

int tl_join_main(const json_t *arguments)
{
    struct tl_error err;
    if (!json_object_get(arguments, "tls_cert") != !json_object_get(arguments, "tls_key")) {
        tl_fail(&err, "--tls-cert and --tls-key go together: give both");
        return tl_refuse_usage(&tl_join_usage, &err);
    }
    return join(arguments, &err) < 0 ? tl_say_error(err.message) : TL_EXIT_DONE;
}

int tl_leave_main(const json_t *arguments)
{
    (void)arguments;
    struct tl_error err;
    json_auto_t *joined = NULL;
    tl_joined_read(&joined, NULL); // a damaged one is removed too
    json_auto_t *url = tl_joined_shown_url(joined);
    int removed = tl_joined_remove(&err);
    // Also with no file: it may have been deleted by hand.
    if (removed < 0 || tell_runtime("left", &err) < 0)
        return tl_say_error(err.message);
    if (removed)
        tl_buffer_printf(tl_out(), "left %s\n", url ? json_string_value(url) : "the server");
    else
        tl_say("this machine has not joined a server");
    return TL_EXIT_DONE;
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

const struct tl_usage tl_join_usage = {
    .name = "join",
    .summary = "Join a NATS server, to share `public` outputs with other machines",
    .details =
        "It tries the server first, and if that fails nothing changes. The URL, the files' paths and the machine's "
        "name are then stored, and hold through restarts. The name is $TATOLAB_MACHINE, else the one that the "
        "machine has. It starts no runtime; one that is running connects at once.",
    .examples = "tatolab join nats://office:4222\n"
                "TATOLAB_MACHINE=garage tatolab join tls://office:4222 --tls-ca ca.pem --creds garage.creds",
    .options = join_options,
};

const struct tl_usage tl_leave_usage = {
    .name = "leave",
    .summary = "Leave the server, and forget it",
    .details = "Streams go on. Links to and from other machines wait until this one joins again.",
    .examples = "tatolab leave",
    .options = (const struct tl_option[]){{0}},
};
