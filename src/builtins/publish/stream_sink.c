#include <signal.h>

#include "common/builtins.h"
#include "ffmpeg/av_log.h"
#include "publish/publisher.h"

static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct tl_publisher *self = state;
    return tl_url_parse(&tl_publish_urls, tl_config_text(ctx, "url"), &self->url, err);
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct tl_publisher *self = state;
    signal(SIGPIPE, SIG_IGN);
    tl_av_log_route(NULL); // it would repeat each failure, and may quote a key
    return check(ctx, state, err) < 0 ? -1 : tl_tracks_open(&self->tracks, ctx, err);
}

static int start(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx;
    return tl_publisher_start(state, err);
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx;
    return tl_publisher_read(state, err);
}

static int stop(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    tl_publisher_stop(state);
    return 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct tl_publisher *self = state;
    tl_tracks_close(&self->tracks);
    return 0;
}

static const struct tl_config_field config[] = {
    {.name = "url",
     .type = TL_CONFIG_TEXT,
     .required = true,
     .help = "Where to publish: `rtsp://`, `rtmp://` or `srt://`"},
    {0},
};

static const struct tl_node_class tl_stream_sink = {
    .name = "StreamSink",
    .help = "Publishes encoded video and audio to a media server, and reconnects.",
    .inputs = (const struct tl_port[]){TL_TRACKS_PORT, {0}},
    .config = config,
    .state_size = sizeof(struct tl_publisher),
    .check = check,
    .setup = setup,
    .start = start,
    .process = process,
    .stop = stop,
    .teardown = teardown,
};
TL_BUILTIN(tl_stream_sink);
