#include "codec/encoder_backend.h"

#include <glob.h>
#include <limits.h>
#include <math.h>

#include <libavutil/hwcontext.h>

#include "codec/level.h"
#include "ffmpeg/av_log.h"
#include "ffmpeg/color.h"

// The caller forces sync points by time. This only bounds a GOP whose timestamps stand still.
#define MAX_GROUP_FRAMES 30000
// Slower video gets fewer bits a second than were asked for.
#define MIN_FPS 5

static const struct backend {
    const char *name;
    const char *options;
    const char *quality; // more options, for when no bit rate is set
} backends[][2] = {
    [TL_NVENC] = {{"h264_nvenc", "preset=p4,tune=ll,zerolatency=1,delay=0,forced-idr=1,rc=vbr", "cq=23"},
                  {"hevc_nvenc", "preset=p4,tune=ll,zerolatency=1,delay=0,forced-idr=1,rc=vbr", "cq=26"}},
    [TL_VAAPI] = {{"h264_vaapi", "async_depth=1,rc_mode=VBR", "rc_mode=CQP,qp=23"},
                  {"hevc_vaapi", "async_depth=1,rc_mode=VBR", "rc_mode=CQP,qp=26"}},
    [TL_SOFTWARE] = {{"libx264", "preset=veryfast,tune=zerolatency,forced-idr=1,x264-params=scenecut=0", "crf=23"},
                     {"libx265",
                      "preset=superfast,tune=zerolatency,forced-idr=1,"
                      // Without SAO, x265 leaks some 200 kB at 1080p each time that it is opened.
                      "x265-params=sao=1:scenecut=0:open-gop=0:repeat-headers=1:info=0:log-level=none",
                      "crf=26"}},
};

const char *tl_backend_name(enum tl_backend backend, enum tl_codec codec)
{
    return backends[backend][codec].name;
}

static void set_format(AVFrame *image, const struct tl_encoder_params *params)
{
    av_frame_unref(image);
    // As decoders give it, but VA-API takes no such planes.
    image->format = params->backend == TL_VAAPI ? AV_PIX_FMT_NV12 : AV_PIX_FMT_YUV420P;
    image->width = tl_coded_length(params->codec, params->width);
    image->height = tl_coded_length(params->codec, params->height);
    image->color_primaries = params->primaries;
    image->color_trc = params->transfer;
    tl_color_guess(image); // the matrix that players assume when they ignore the tags
}

static void configure(AVCodecContext *encoder, const AVFrame *image, const struct tl_encoder_params *params)
{
    encoder->width = image->width;
    encoder->height = image->height;
    encoder->pix_fmt = image->format;
    encoder->sample_aspect_ratio = (AVRational){1, 1};
    encoder->color_primaries = image->color_primaries;
    encoder->color_trc = image->color_trc;
    encoder->colorspace = image->colorspace;
    encoder->color_range = image->color_range;
    encoder->chroma_sample_location = image->chroma_location;

    encoder->framerate = (AVRational){TL_NOMINAL_FPS, 1};
    encoder->time_base = av_inv_q(encoder->framerate);
    encoder->gop_size = MAX_GROUP_FRAMES;
    encoder->max_b_frames = 0;
    encoder->thread_count = 0; // by the number of cores
    encoder->thread_type = FF_THREAD_SLICE;

    // A recording must start a new file when the parameter sets change, and they depend on the frame rate and the peak
    // bit rate. So those two are fixed, and only the mean is scaled to the real frame rate.
    double bitrate = (double)params->bitrate_bps;
    encoder->rc_max_rate = llround(fmin(bitrate * TL_NOMINAL_FPS / MIN_FPS, INT_MAX));
    encoder->rc_buffer_size = (int)bitrate;
    // A mean that met the peak would turn on constant bit rate.
    double mean = fmin(bitrate * TL_NOMINAL_FPS / params->fps, 0.99 * (double)encoder->rc_max_rate);
    encoder->bit_rate = bitrate > 0 ? llround(fmax(mean, 1000)) : 0;
    if (params->backend == TL_VAAPI) // which would derive its level from the mean
        encoder->level = tl_codec_level(params->codec, image->width, image->height, encoder->rc_max_rate);
}

static int attach_device(AVCodecContext *encoder, const char *path)
{
    AVBufferRef *device = NULL;
    int status = av_hwdevice_ctx_create(&device, AV_HWDEVICE_TYPE_VAAPI, path, NULL, 0);
    if (status < 0)
        return status;
    encoder->hw_frames_ctx = av_hwframe_ctx_alloc(device);
    av_buffer_unref(&device);
    if (!encoder->hw_frames_ctx)
        return AVERROR(ENOMEM);

    AVHWFramesContext *surfaces = (void *)encoder->hw_frames_ctx->data;
    surfaces->sw_format = encoder->pix_fmt;
    surfaces->format = encoder->pix_fmt = AV_PIX_FMT_VAAPI;
    surfaces->width = encoder->width;
    surfaces->height = encoder->height;
    return av_hwframe_ctx_init(encoder->hw_frames_ctx);
}

static int start_encoder(AVCodecContext *encoder, const struct backend *backend)
{
    AVDictionary *options = NULL;
    int status = av_dict_parse_string(&options, backend->options, "=", ",", 0);
    if (status >= 0 && !encoder->bit_rate)
        status = av_dict_parse_string(&options, backend->quality, "=", ",", 0);
    if (status >= 0)
        status = avcodec_open2(encoder, NULL, &options);
    av_dict_free(&options);
    return status;
}

static AVCodecContext *open_on(const char *device, const struct tl_encoder_params *params, const AVFrame *image,
                               struct tl_error *err)
{
    const struct backend *backend = &backends[params->backend][params->codec];
    const AVCodec *codec = avcodec_find_encoder_by_name(backend->name);
    if (!codec) {
        tl_fail(err, "this FFmpeg was built without it");
        return NULL;
    }

    tl_av_take_errors();
    AVCodecContext *encoder = avcodec_alloc_context3(codec);
    int status = AVERROR(ENOMEM);
    if (encoder) {
        configure(encoder, image, params);
        status = device ? attach_device(encoder, device) : 0;
    }
    if (status >= 0)
        status = start_encoder(encoder, backend);
    if (status < 0) {
        struct tl_av_errors errors = tl_av_take_errors(); // they say more than the status
        tl_fail(err, "%s", errors.latest[0] ? errors.latest : av_err2str(status));
        avcodec_free_context(&encoder);
    }
    return encoder;
}

AVCodecContext *tl_backend_open(const struct tl_encoder_params *params, AVFrame *image, struct tl_error *err)
{
    set_format(image, params);
    if (params->backend != TL_VAAPI)
        return open_on(NULL, params, image, err);

    glob_t devices = {0};
    AVCodecContext *encoder = NULL;
    if (glob("/dev/dri/renderD*", 0, NULL, &devices) != 0)
        tl_fail(err, "there is no GPU in /dev/dri");
    for (size_t i = 0; i < devices.gl_pathc && !encoder; i++)
        encoder = open_on(devices.gl_pathv[i], params, image, err);
    globfree(&devices);
    return encoder;
}

int tl_backend_send(AVCodecContext *encoder, const AVFrame *image)
{
    if (!image || !encoder->hw_frames_ctx)
        return avcodec_send_frame(encoder, image);

    AVFrame *surface = av_frame_alloc();
    int status = surface ? av_hwframe_get_buffer(encoder->hw_frames_ctx, surface, 0) : AVERROR(ENOMEM);
    if (status >= 0)
        status = av_hwframe_transfer_data(surface, image, 0);
    if (status >= 0)
        status = av_frame_copy_props(surface, image);
    if (status >= 0)
        status = avcodec_send_frame(encoder, surface);
    av_frame_free(&surface);
    return status;
}
