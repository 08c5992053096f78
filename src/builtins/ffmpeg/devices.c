// `tatolab-ffmpeg --devices`: {cameras, encoders} as JSON, for `tatolab devices`.
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jansson.h>

#include "camera/v4l2_device.h"
#include "codec/encoder_backend.h"
#include "common/builtins.h"
#include "ffmpeg/av_log.h"

// A driver may cut a name in the middle of a character.
static json_t *text_of(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    char plain[256] = {0};
    for (size_t i = 0; i < sizeof plain - 1 && text[i]; i++)
        plain[i] = (char)((unsigned char)text[i] < 128 ? text[i] : '?');
    return json_string(plain);
}

// The name that stays the same when the camera is plugged in again, or null.
static json_t *stable_id(const char *path)
{
    glob_t links = {0};
    json_t *id = NULL;
    char target[PATH_MAX];
    if (glob("/dev/v4l/by-id/*", 0, NULL, &links) == 0)
        for (size_t i = 0; i < links.gl_pathc && !id; i++)
            if (realpath(links.gl_pathv[i], target) && strcmp(target, path) == 0)
                id = json_string(links.gl_pathv[i]);
    globfree(&links);
    return id;
}

static json_t *describe_camera(const struct tl_v4l2_device *device)
{
    struct tl_v4l2_formats offered = tl_v4l2_list_formats(device->fd);
    json_t *formats = json_array();
    char *rest = NULL;
    for (char *name = strtok_r(offered.text, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        json_array_append_new(formats, json_string(name));
    return json_pack("{ss so* so so}", "device_id", device->path, "stable_id", stable_id(device->path), "name",
                     text_of(device->name), "formats", formats);
}

static json_t *list_cameras(void)
{
    json_t *list = json_array();
    for (int number = 0; number < TL_V4L2_MAX_DEVICES; number++) {
        struct tl_v4l2_device device;
        struct tl_error why;
        enum tl_v4l2_status status = tl_v4l2_open_number(&device, number, &why);
        if (status == TL_V4L2_CAMERA) {
            json_array_append_new(list, describe_camera(&device));
            close(device.fd);
        } else if (status == TL_V4L2_UNUSABLE) {
            json_array_append_new(list, json_pack("{sssos[]so}", "device_id", device.path, "name", text_of(device.name),
                                                  "formats", "problem", text_of(why.message)));
        }
    }
    return list;
}

static bool encoder_works(enum tl_backend backend, enum tl_codec codec)
{
    if (backend == TL_SOFTWARE)
        return avcodec_find_encoder_by_name(tl_backend_name(backend, codec)) != NULL;

    // Only opening one shows whether there is a device and a driver for it.
    struct tl_encoder_params params = {
        codec, backend, 640, 480, AVCOL_PRI_BT709, AVCOL_TRC_BT709, .fps = TL_NOMINAL_FPS};
    AVFrame *image = av_frame_alloc();
    AVCodecContext *encoder = image ? tl_backend_open(&params, image, NULL) : NULL;
    bool works = encoder != NULL;
    avcodec_free_context(&encoder);
    av_frame_free(&image);
    return works;
}

static json_t *describe_encoder(enum tl_codec codec, const char *kind, const char *name)
{
    return json_pack("{ssssss}", "codec", tl_codec_name(codec), "encoder", kind, "name", name);
}

static json_t *list_encoders(void)
{
    static const char *const kinds[] = {[TL_NVENC] = "nvenc", [TL_VAAPI] = "vaapi", [TL_SOFTWARE] = "software"};
    json_t *list = json_array();
    for (enum tl_codec codec = TL_CODEC_H264; codec <= TL_CODEC_H265; codec++)
        for (enum tl_backend backend = TL_NVENC; backend <= TL_SOFTWARE; backend++)
            if (encoder_works(backend, codec))
                json_array_append_new(list, describe_encoder(codec, kinds[backend], tl_backend_name(backend, codec)));
    if (avcodec_find_encoder_by_name("libopus"))
        json_array_append_new(list, describe_encoder(TL_CODEC_OPUS, kinds[TL_SOFTWARE], "libopus"));
    if (avcodec_find_encoder_by_name("aac"))
        json_array_append_new(list, describe_encoder(TL_CODEC_AAC, kinds[TL_SOFTWARE], "aac"));
    return list;
}

int tl_print_devices(void)
{
    tl_av_log_route(NULL);
    json_auto_t *found = json_pack("{soso}", "cameras", list_cameras(), "encoders", list_encoders());
    return json_dumpf(found, stdout, 0) < 0;
}
