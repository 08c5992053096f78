// tatolab-ui SETTINGS [TOKEN_FILE]: what `tatolab ui` becomes. SETTINGS is its other options, as JSON.
#include <signal.h>
#include <sys/resource.h>

#include "cli/interrupt.h"
#include "cli/render/output.h"
#include "client/wait.h"
#include "http/listener.h"
#include "web/server.h"
#include "wire/json.h"

#define NICENESS 5

static int prepare_guard(struct tl_http_guard *guard, const json_t *settings, const char *token_file,
                         struct tl_error *err)
{
    guard->names = json_object_get(settings, "allow_host");
    guard->names_advice = "start `tatolab ui` with --allow-host NAME";
    guard->host = tl_json_get_text(settings, "host", "");
    for (size_t i = 0; i < json_array_size(guard->names); i++) {
        const char *name = json_string_value(json_array_get(guard->names, i));
        if (!name || !tl_http_is_host_name(name))
            return tl_fail(err, "--allow-host takes a name alone, such as box.example.org, with no scheme or port");
    }
    if (!token_file) {
        tl_http_token_make(guard->token, false);
        return 0;
    }
    bool is_exposed = false;
    if (tl_http_token_read(token_file, guard->token, &is_exposed, err) < 0)
        return -1;
    if (is_exposed)
        tl_eprint("warning: other users can read %s. `chmod o-r` on it keeps the token from them", token_file);
    return 0;
}

static int serve(const json_t *settings, const char *token_file, struct tl_error *err)
{
    struct tl_http_guard guard = {0};
    struct tl_http_listener listener;
    int cancel_fd = tl_interrupt_open(false, err);
    if (cancel_fd < 0 || prepare_guard(&guard, settings, token_file, err) < 0)
        return -1;
    if (tl_http_listen(&listener, guard.host, (uint16_t)tl_json_get_int(settings, "port", 0), "--", err) < 0)
        return -1;
    if (!listener.is_loopback)
        tl_eprint(
            "warning: this is plain HTTP, so whoever can watch the network sees the token and the pictures. An SSH "
            "tunnel to the default address is safer");

    struct tl_web_server *server = tl_web_server_start(listener.fd, &guard, cancel_fd, err);
    if (!server)
        return -1;
    tl_out_printf("http://%s/?token=", listener.authority);
    tl_http_token_add_escaped(tl_out(), guard.token);
    tl_out_text("\n");
    tl_out_flush();
    int status = tl_wait(cancel_fd, NULL, 0, TL_FOREVER, err);
    tl_web_server_stop(server);
    return status == TL_CANCELLED ? 0 : status;
}

int main(int argc, char **argv)
{
    json_auto_t *settings = argc > 1 ? json_loads(argv[1], 0, NULL) : NULL;
    if (!settings)
        return tl_eprint_error("this program is run by `tatolab ui`");
    signal(SIGPIPE, SIG_IGN);
    // On a busy machine the streams come first.
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    struct tl_error err;
    return tl_out_finish(serve(settings, argv[2], &err) < 0 ? tl_eprint_error(err.message) : TL_EXIT_DONE);
}
