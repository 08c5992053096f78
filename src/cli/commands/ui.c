// `ui`: becomes the package's web server, ui/main.c.
#include <signal.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "wire/json.h"

// They wait through the launcher, until the server is ready to end cleanly.
static void hold_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

int tl_ui_main(const json_t *arguments)
{
    struct tl_error err;
    char launcher[PATH_MAX];
    if (tl_own_launcher(launcher, &err) < 0)
        return tl_eprint_error(err.message);
    json_auto_t *settings = TL_JSON_COPY(json_object(), arguments, "port", "host", "allow_host");
    TL_AUTO_FREE char *text = json_dumps(settings, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        return tl_eprint_error("out of memory");
    hold_signals();
    execv(launcher, (char *[]){launcher, "ui", text, (char *)tl_json_get_text(arguments, "token_file", NULL), NULL});
    tl_fail_errno(&err, "cannot run %s", launcher);
    return tl_eprint_error(err.message);
}

static const struct tl_option options[] = {
    {.name = "port",
     .type = TL_OPTION_COUNT,
     .value_name = "N",
     .fallback = "8470",
     .max = 65535,
     .help = "Listen on this port; 0 picks a free one"},
    {.name = "host",
     .type = TL_OPTION_TEXT,
     .value_name = "ADDRESS",
     .fallback = "127.0.0.1",
     .help = "Listen on this address. Beyond loopback, the network can read the plain HTTP"},
    {.name = "token_file",
     .type = TL_OPTION_PATH,
     .value_name = "FILE",
     .help = "Use the token in this file, of 16 characters or more, in place of a random one"},
    {.name = "allow_host",
     .type = TL_OPTION_LIST,
     .value_name = "NAME",
     .help = "Also answer under this host name, as a proxy or a scraper may use"},
    {0},
};

const struct tl_usage tl_ui_usage = {
    .name = "ui",
    .summary = "Serve a live web page of the streams, and metrics for Prometheus",
    .details = "It prints the page's address, with the token that every request for data needs, and serves until "
               "stopped. `/metrics` takes the same token, as `?token=` or a bearer header.\n"
               "It only reads, and starts no runtime. From another machine, reach it through "
               "`ssh -L 8470:127.0.0.1:8470`.",
    .examples = "tatolab ui\n"
                "tatolab ui --port 9470 --token-file ~/.config/tatolab-token",
    .options = options,
};
