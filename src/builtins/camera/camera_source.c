// A camera that fails ends the node in Error. The runtime then shows the reason, and starts it again with back-off.
#include <string.h>

#include "camera/camera.h"
#include "common/builtins.h"
#include "ffmpeg/av_log.h"
#include "ffmpeg/hw_decode.h"

struct camera_source {
    struct tl_camera_config config;
    const struct tl_camera_kind *kind;
    void *camera;
};

static struct tl_camera_config read_config(const struct tl_context *ctx)
{
    const char *device_id = tl_config_text(ctx, "device_id");
    return (struct tl_camera_config){
        .device_id = device_id && *device_id ? device_id : NULL,
        .format = tl_config_text(ctx, "format"),
        .transport = tl_config_text(ctx, "transport"),
        .max_width = (int)tl_config_int(ctx, "max_width"),
        .max_height = (int)tl_config_int(ctx, "max_height"),
        .fps = tl_config_float(ctx, "fps"),
        .stall_ns = (int64_t)(tl_config_float(ctx, "stall_timeout_seconds") * (double)TL_SECOND),
    };
}

// A URL with a missing or mistyped scheme counts too: errors show paths, and it may hold a password.
static bool is_url(const char *device_id)
{
    return device_id && (strstr(device_id, "://") || (*device_id != '/' && strchr(device_id, '@')));
}

// Only what can never work refuses the load. A camera that is absent now may come later.
static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)state;
    struct tl_camera_config config = read_config(ctx);
    struct tl_url url;
    if (is_url(config.device_id) && config.format)
        return tl_fail(err, "format is for V4L2 cameras. Remove it, and choose the codec in the camera's own settings");
    if (is_url(config.device_id))
        return tl_url_parse(&tl_camera_urls, config.device_id, &url, err);
    if (tl_check_is_linked(ctx, "encoded_video"))
        return tl_fail(err, "only a network camera has encoded_video. Link this one's video to an H264Encoder");
    if (tl_check_is_linked(ctx, "audio"))
        return tl_fail(err, "only a network camera has audio. Add a MicrophoneSource for this one's sound");
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct camera_source *self = state;
    tl_av_log_route(ctx);
    self->config = read_config(ctx);
    self->kind = is_url(self->config.device_id) ? &tl_network_camera : &tl_v4l2_camera;
    if (self->kind == &tl_network_camera && tl_hw_decode_open(ctx, err) < 0)
        return -1;
    self->camera = self->kind->open(ctx, &self->config, err);
    // A stop while connecting is no failure.
    return self->camera || tl_is_ending(ctx) ? 0 : -1;
}

static int start(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx;
    struct camera_source *self = state;
    return self->camera ? self->kind->start(self->camera, err) : 0;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct camera_source *self = state;
    if (self->kind->process(self->camera, err) < 0)
        tl_abort(ctx, err);
    return 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct camera_source *self = state;
    if (self->camera)
        self->kind->close(self->camera);
    tl_hw_decode_close();
    tl_av_log_route(NULL);
    return 0;
}

static const struct tl_port outputs[] = {
    {.name = "video", .help = "The camera's frames"},
    {.name = "encoded_video", .help = "A network camera's H.264 or H.265, as it came"},
    {.name = "audio", .help = "A network camera's audio"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "device_id",
     .type = TL_CONFIG_TEXT,
     .help = "A V4L2 device, or an `rtsp://` or `http://` URL; by default the first device"},
    {.name = "max_width",
     .type = TL_CONFIG_INT,
     .fallback = "1920",
     .min = 2,
     .max = 16384,
     .help = "Wider frames are scaled down"},
    {.name = "max_height",
     .type = TL_CONFIG_INT,
     .fallback = "1080",
     .min = 2,
     .max = 16384,
     .help = "Taller frames are scaled down"},
    {.name = "fps", .type = TL_CONFIG_FLOAT, .min = 0.001, .max = 1000, .help = "The most frames a second on `video`"},
    {.name = "format",
     .type = TL_CONFIG_TEXT,
     .choices = (const char *const[]){"yuyv", "nv12", "mjpeg", "uyvy", "yu12", "rgb24", "grey", "y16", NULL},
     .help = "What to ask a V4L2 device for"},
    {.name = "transport",
     .type = TL_CONFIG_TEXT,
     .fallback = "tcp",
     .choices = (const char *const[]){"tcp", "udp", NULL},
     .help = "How RTSP carries the media"},
    {.name = "stall_timeout_seconds",
     .type = TL_CONFIG_FLOAT,
     .fallback = "5",
     .min = 0.1,
     .max = 3600,
     .help = "A camera that sends no frame for this long is opened anew"},
    TL_DECODER_FIELD,
    {0},
};

static const struct tl_node_class tl_camera_source = {
    .name = "CameraSource",
    .help = "Takes video from a USB or network camera, and comes back when the camera does.",
    .execution = TL_MANUAL,
    .outputs = outputs,
    .config = config,
    .state_size = sizeof(struct camera_source),
    .check = check,
    .setup = setup,
    .start = start,
    .process = process,
    .teardown = teardown,
};
TL_BUILTIN(tl_camera_source);
