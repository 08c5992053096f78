#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/builtins.h"
#include "http/listener.h"
#include "viewer/site.h"

struct web_viewer {
    struct tl_input *video;
    struct tl_bag bag;
    struct tl_pictures *pictures;
    json_t *names;
    struct tl_http_guard guard;
    struct tl_http_site site;
    struct tl_http_server *server;
};

static int read_names(const char *text, json_t *names, struct tl_error *err)
{
    for (size_t size; text && *(text += strspn(text, ", ")); text += size) {
        size = strcspn(text, ", ");
        json_t *name = json_stringn(text, size);
        if (json_array_append_new(names, name) < 0 || !tl_http_is_host_name(json_string_value(name)))
            return tl_fail(err, "allow_host takes names alone, such as porch.local, with no scheme or port");
    }
    return 0;
}

static int make_guard(struct tl_context *ctx, struct web_viewer *self, struct tl_error *err)
{
    const char *token = tl_config_text(ctx, "token");
    self->names = json_array();
    self->guard = (struct tl_http_guard){.host = tl_config_text(ctx, "host"),
                                         .names = self->names,
                                         .names_advice = "set the viewer's allow_host to that name"};
    if (!token)
        tl_http_token_make(self->guard.token, true);
    else if (tl_http_token_parse(token, strlen(token), self->guard.token, err) < 0)
        return tl_fail(err, "cannot use the token: %s", err->message);
    return read_names(tl_config_text(ctx, "allow_host"), self->names, err);
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct web_viewer *self = state;
    if (self->server) {
        tl_pictures_end(self->pictures);
        tl_http_stop(self->server);
    }
    tl_pictures_free(self->pictures);
    json_decref(self->names);
    tl_bag_free(&self->bag);
    return 0;
}

static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    int result = make_guard(ctx, state, err);
    teardown(ctx, state, NULL);
    return result;
}

// A token from the config is a secret, and its owner knows it.
static void log_address(struct tl_context *ctx, const struct web_viewer *self, const char *authority)
{
    if (tl_config_has(ctx, "token"))
        tl_log(ctx, TL_INFO, "with your token in place of the stars, watch at http://%s/?token=***", authority);
    else
        tl_log(ctx, TL_INFO, "watch at http://%s/?token=%s", authority, self->guard.token);
}

// For a phone, which needs an address of this machine.
static void log_other_addresses(struct tl_context *ctx, const struct web_viewer *self, int listener)
{
    char address[INET6_ADDRSTRLEN], authority[INET6_ADDRSTRLEN + sizeof ":65535"];
    uint16_t port = tl_http_local_address(listener, address);
    struct ifaddrs *all = NULL;
    if ((strcmp(address, "0.0.0.0") != 0 && strcmp(address, "::") != 0) || getifaddrs(&all) < 0)
        return;
    for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
        if (!at->ifa_addr || at->ifa_addr->sa_family != AF_INET || at->ifa_flags & IFF_LOOPBACK ||
            !(at->ifa_flags & IFF_UP))
            continue;
        inet_ntop(AF_INET, &((const struct sockaddr_in *)(const void *)at->ifa_addr)->sin_addr, address,
                  sizeof address);
        snprintf(authority, sizeof authority, "%s:%u", address, port);
        log_address(ctx, self, authority);
    }
    freeifaddrs(all);
}

static int serve(struct tl_context *ctx, struct web_viewer *self, struct tl_error *err)
{
    struct tl_http_listener listener;
    if (!(self->video = tl_input(ctx, "video", err)) || make_guard(ctx, self, err) < 0 ||
        !(self->pictures = tl_pictures_new(ctx, err)) ||
        tl_http_listen(&listener, self->guard.host, (uint16_t)tl_config_int(ctx, "port"), "", err) < 0)
        return -1;
    self->site = tl_viewer_site(&self->guard, self->pictures);
    if (!(self->server = tl_http_start(listener.fd, &self->site, err)))
        return -1;
    log_address(ctx, self, listener.authority);
    log_other_addresses(ctx, self, listener.fd);
    if (!listener.is_loopback)
        tl_log(ctx, TL_INFO, "this is plain HTTP, so whoever can watch the network sees the token and the video");
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    signal(SIGPIPE, SIG_IGN);
    if (serve(ctx, state, err) == 0)
        return 0;
    teardown(ctx, state, NULL);
    return -1;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct web_viewer *self = state;
    int got = tl_read(self->video, &self->bag, err);
    if (got <= 0)
        return got;
    struct tl_value id;
    if (!tl_bag_get(&self->bag, "surface_id", &id) || id.type != TL_TEXT)
        return tl_fail(err, "a bag from %s is not a frame: it has no surface_id. Link a `video` output to this viewer",
                       self->bag.source);
    struct tl_frame *frame = tl_frame_open(ctx, id.data, id.size, err);
    if (!frame)
        return tl_fail(err, "cannot show a bag from %s: %s", self->bag.source, err->message);
    tl_pictures_put(self->pictures, frame, self->bag.timestamp_ns);
    return 0;
}

static const struct tl_config_field config[] = {
    {.name = "port", .type = TL_CONFIG_INT, .fallback = "8480", .max = 65535, .help = "The port; 0 picks a free one"},
    {.name = "host",
     .type = TL_CONFIG_TEXT,
     .fallback = "127.0.0.1",
     .help = "The address to listen on; `0.0.0.0` lets other devices in"},
    {.name = "token",
     .type = TL_CONFIG_TEXT,
     .help = "The password in the address: 16 characters or more. By default a new one at each start"},
    {.name = "allow_host",
     .type = TL_CONFIG_TEXT,
     .help = "Names by which clients may call this machine, with commas between"},
    {0},
};

static const struct tl_node_class tl_web_viewer = {
    .name = "WebViewer",
    .help = "Shows video live in a browser or a player, and logs its address.",
    .inputs = (const struct tl_port[]){{.name = "video", .delivery = TL_NEWEST, .help = "The frames to show"}, {0}},
    .config = config,
    .state_size = sizeof(struct web_viewer),
    .check = check,
    .setup = setup,
    .process = process,
    .teardown = teardown,
};
TL_BUILTIN(tl_web_viewer);
