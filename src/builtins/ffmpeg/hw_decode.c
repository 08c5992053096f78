#include "ffmpeg/hw_decode.h"

#include <glob.h>
#include <string.h>

#include <libavutil/hwcontext.h>

#include "ffmpeg/av_log.h"

static const struct backend {
    const char *name;
    enum AVHWDeviceType type;
} backends[] = {{"nvdec", AV_HWDEVICE_TYPE_CUDA}, {"vaapi", AV_HWDEVICE_TYPE_VAAPI}};

static struct {
    struct tl_context *ctx;
    bool is_auto;
    const struct backend *backend; // NULL for software
    AVBufferRef *device;
    struct tl_error why_software;
    const char *logged; // the name of what decoded the last frame
} hw;

static int open_device(const struct backend *backend, const char *path, struct tl_error *err)
{
    tl_av_log_route(NULL); // absent hardware is no cause for warnings
    tl_av_take_errors();
    int status = av_hwdevice_ctx_create(&hw.device, backend->type, path, NULL, 0);
    struct tl_av_errors errors = tl_av_take_errors(); // they say more than the status
    tl_av_log_route(hw.ctx);
    return status >= 0 ? 0 : tl_fail(err, "%s", errors.latest[0] ? errors.latest : av_err2str(status));
}

static int open_backend(const struct backend *backend, struct tl_error *err)
{
    enum AVHWDeviceType type = AV_HWDEVICE_TYPE_NONE;
    while ((type = av_hwdevice_iterate_types(type)) != backend->type)
        if (type == AV_HWDEVICE_TYPE_NONE)
            return tl_fail(err, "this FFmpeg was built without it");
    if (backend->type != AV_HWDEVICE_TYPE_VAAPI)
        return open_device(backend, NULL, err);

    // By name, as FFmpeg would otherwise try the X display too.
    glob_t devices = {0};
    int status = glob("/dev/dri/renderD*", 0, NULL, &devices) == 0 ? -1 : tl_fail(err, "there is no GPU in /dev/dri");
    for (size_t i = 0; i < devices.gl_pathc && status < 0; i++)
        status = open_device(backend, devices.gl_pathv[i], err);
    globfree(&devices);
    return status;
}

int tl_hw_decode_open(struct tl_context *ctx, struct tl_error *err)
{
    const char *choice = tl_config_text(ctx, "decoder");
    hw.ctx = ctx;
    hw.is_auto = strcmp(choice, "auto") == 0;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(backends) && !hw.backend; i++) {
        struct tl_error why;
        if (!hw.is_auto && strcmp(choice, backends[i].name) != 0)
            continue;
        if (open_backend(&backends[i], &why) == 0)
            hw.backend = &backends[i];
        else if (hw.is_auto)
            tl_fail(&hw.why_software, "%s%s%s: %s", hw.why_software.message, i ? "; " : "", backends[i].name,
                    why.message);
        else
            return tl_fail(err, "cannot decode with %s: %s. Set `decoder` to \"auto\" or \"software\"", choice,
                           why.message);
    }
    return 0;
}

void tl_hw_decode_close(void)
{
    av_buffer_unref(&hw.device);
    memset(&hw, 0, sizeof hw);
}

// FFmpeg then tries the device for each sequence, and falls back for a codec, profile or size that it refuses.
void tl_hw_decode_attach(AVCodecContext *decoder)
{
    // A GPU does not report a torn JPEG, which USB cameras often send.
    if (hw.device && decoder->codec_id != AV_CODEC_ID_MJPEG)
        decoder->hw_device_ctx = av_buffer_ref(hw.device);
}

static void report_decoder(const AVCodecContext *decoder, bool in_hardware)
{
    const char *name = in_hardware ? hw.backend->name : decoder->codec->name;
    if (name == hw.logged)
        return;
    hw.logged = name;
    if (hw.backend)
        tl_fail(&hw.why_software, "%s does not take this %dx%d %s video", hw.backend->name, decoder->width,
                decoder->height, decoder->codec->name);
    if (in_hardware) {
        tl_log(hw.ctx, TL_INFO, "decoding in hardware, with %s", name);
    } else if (hw.is_auto) {
        tl_log(hw.ctx, TL_INFO, "decoding in software, as no hardware decoder works: %s", hw.why_software.message);
    } else if (hw.backend) {
        tl_fail(&hw.why_software, "%s. Set `decoder` to \"auto\" or \"software\"", hw.why_software.message);
        tl_abort(hw.ctx, &hw.why_software);
    }
}

static int download(AVFrame *frame)
{
    AVFrame *copy = av_frame_alloc();
    int status = copy ? av_hwframe_transfer_data(copy, frame, 0) : AVERROR(ENOMEM);
    if (status >= 0)
        status = av_frame_copy_props(copy, frame);
    // A frame on a GPU is cropped only on the right and at the bottom.
    if (status >= 0)
        status = av_frame_apply_cropping(copy, AV_FRAME_CROP_UNALIGNED);
    av_frame_unref(frame);
    if (status >= 0)
        av_frame_move_ref(frame, copy);
    av_frame_free(&copy);
    return status;
}

int tl_hw_decode_receive(AVCodecContext *decoder, AVFrame *frame)
{
    int status = avcodec_receive_frame(decoder, frame);
    if (status < 0 || !hw.ctx)
        return status;
    report_decoder(decoder, frame->hw_frames_ctx);
    status = frame->hw_frames_ctx ? download(frame) : 0;
    if (status < 0) {
        struct tl_error err;
        tl_fail(&err, "cannot copy a frame from %s: %s. Check the GPU, or set `decoder` to \"software\"",
                hw.backend->name, av_err2str(status));
        tl_abort(hw.ctx, &err);
    }
    return status;
}
