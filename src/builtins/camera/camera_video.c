#include "camera/camera_video.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <libavutil/cpu.h>

#include "common/util.h"
#include "ffmpeg/av_log.h"
#include "ffmpeg/converter.h"
#include "ffmpeg/hw_decode.h"

#define MAX_FRAME_THREADS 4
#define MAX_FAILURES_IN_A_ROW 10
// Many cameras' first frames are torn, as they began before the capture did.
#define MAX_FALSE_STARTS 3

struct tl_camera_video {
    struct tl_context *ctx;
    struct tl_output *output;
    struct tl_converter *converter;
    struct tl_bag bag;

    AVCodecContext *decoder;
    AVFrame *decoded;
    bool is_intra_only; // as in MJPEG, so one that is not wanted need not be decoded
    bool counts_flaws;  // over UDP the lost packets that cause them are counted instead
    uint64_t failures;
    atomic_int false_starts; // at the limit once a frame has been whole

    int64_t interval_ns; // 0 to send every frame
    int64_t due_ns;
    atomic_uint_fast64_t losses;
};

static int open_decoder(struct tl_camera_video *video, const AVCodecParameters *coded, struct tl_error *err)
{
    const AVCodec *codec = avcodec_find_decoder(coded->codec_id);
    if (!codec)
        return tl_fail(err, "this FFmpeg has no decoder for its video (%s). Set the camera to H.264",
                       avcodec_get_name(coded->codec_id));
    AVCodecContext *decoder = video->decoder = avcodec_alloc_context3(codec);
    video->decoded = av_frame_alloc();
    if (!decoder || !video->decoded || avcodec_parameters_to_context(decoder, coded) < 0)
        return tl_fail(err, "out of memory");

    // Each frame thread adds a frame of latency, so only sizes that one core may not manage get them.
    bool is_large = (int64_t)coded->width * coded->height > INT64_C(1920) * 1088;
    decoder->thread_type = is_large ? FF_THREAD_FRAME : FF_THREAD_SLICE;
    decoder->thread_count = FFMIN(av_cpu_count(), MAX_FRAME_THREADS);
    decoder->max_pixels = TL_FRAME_MAX_BYTES / 4;
    decoder->flags |= AV_CODEC_FLAG_UNALIGNED;
    video->is_intra_only = coded->codec_id == AV_CODEC_ID_MJPEG;
    if (video->is_intra_only)
        decoder->err_recognition |= AV_EF_EXPLODE; // else a torn frame shows part of the last
    tl_av_log_quieten(decoder);
    tl_hw_decode_attach(decoder);
    int status = avcodec_open2(decoder, codec, NULL);
    return status < 0 ? tl_fail(err, "its %s video cannot be decoded (%s)", codec->name, av_err2str(status)) : 0;
}

static int open_parts(struct tl_camera_video *video, struct tl_context *ctx, const struct tl_camera_config *config,
                      const AVCodecParameters *coded, struct tl_error *err)
{
    video->ctx = ctx;
    video->output = tl_output(ctx, "video", err);
    if (!video->output)
        return -1;
    video->converter = tl_converter_new();
    if (!video->converter)
        return tl_fail(err, "out of memory");
    tl_converter_limit(video->converter, config->max_width, config->max_height);
    video->counts_flaws = strcmp(config->transport, "udp") != 0;
    video->interval_ns = config->fps > 0 ? (int64_t)((double)TL_SECOND / config->fps) : 0;
    return coded ? open_decoder(video, coded, err) : 0;
}

struct tl_camera_video *tl_camera_video_open(struct tl_context *ctx, const struct tl_camera_config *config,
                                             const AVCodecParameters *coded, struct tl_error *err)
{
    struct tl_camera_video *video = calloc(1, sizeof *video);
    if (!video)
        tl_fail(err, "out of memory");
    else if (open_parts(video, ctx, config, coded, err) == 0)
        return video;
    tl_camera_video_close(video);
    return NULL;
}

void tl_camera_video_close(struct tl_camera_video *video)
{
    if (!video)
        return;
    av_frame_free(&video->decoded);
    avcodec_free_context(&video->decoder);
    tl_converter_free(video->converter);
    tl_bag_free(&video->bag);
    free(video);
}

bool tl_camera_video_is_read(const struct tl_camera_video *video)
{
    return tl_output_is_read(video->output);
}

void tl_camera_lose(struct tl_context *ctx, atomic_uint_fast64_t *losses, uint64_t count, const char *unit,
                    const char *cause)
{
    if (count == 0)
        return;
    tl_count_lost(ctx, count);
    uint64_t number = atomic_fetch_add(losses, 1) + 1;
    if (tl_is_power_of_ten(number))
        tl_log(ctx, TL_WARN, "lost %" PRIu64 " %s%s: %s (loss %" PRIu64 "; lost_at_source counts them all)", count,
               unit, count == 1 ? "" : "s", cause, number);
}

void tl_camera_video_lose(struct tl_camera_video *video, uint64_t count, const char *cause)
{
    tl_camera_lose(video->ctx, &video->losses, count, "frame", cause);
}

void tl_camera_video_lose_damaged(struct tl_camera_video *video)
{
    if (video->false_starts < MAX_FALSE_STARTS)
        video->false_starts++;
    else
        tl_camera_video_lose(video, 1, "the camera's picture was damaged");
}

// Due times are on a grid, with slack, so that a camera running at exactly `fps` loses nothing to jitter.
static bool limit_rate(struct tl_camera_video *video, int64_t timestamp_ns)
{
    if (!video->interval_ns)
        return true;
    if (video->due_ns && timestamp_ns < video->due_ns - video->interval_ns / 2)
        return false;
    bool is_on_grid = video->due_ns && timestamp_ns < video->due_ns + video->interval_ns / 2;
    video->due_ns = (is_on_grid ? video->due_ns : timestamp_ns) + video->interval_ns;
    return true;
}

static void convert_and_write(struct tl_camera_video *video, AVFrame *image)
{
    struct tl_error err;
    video->false_starts = MAX_FALSE_STARTS;
    struct tl_frame *frame =
        tl_converter_run(video->converter, video->ctx, image, (struct tl_orientation){0}, image->pts, &err);
    if (!frame) {
        tl_camera_video_lose(video, 1, err.message);
        return;
    }
    tl_video_bag_start(&video->bag, frame, tl_converter_color(video->converter), 0);
    tl_write(video->output, &video->bag, image->pts);
    tl_frame_release(frame);
}

void tl_camera_video_send(struct tl_camera_video *video, AVFrame *image)
{
    if (limit_rate(video, image->pts))
        convert_and_write(video, image);
}

// Some cameras end every JPEG a little early. A flawed frame is then better than none.
static void note_failure(struct tl_camera_video *video)
{
    tl_camera_video_lose_damaged(video);
    if (++video->failures < MAX_FAILURES_IN_A_ROW || !(video->decoder->err_recognition & AV_EF_EXPLODE))
        return;
    video->decoder->err_recognition &= ~AV_EF_EXPLODE;
    tl_log(video->ctx, TL_WARN, "every picture is damaged, so from now on they are shown as far as they can be read");
}

void tl_camera_video_decode(struct tl_camera_video *video, const AVPacket *packet)
{
    bool is_wanted = !(packet->flags & AV_PKT_FLAG_DISCARD);
    if (video->is_intra_only && !(is_wanted && limit_rate(video, packet->pts)))
        return;

    int status = avcodec_send_packet(video->decoder, packet);
    while (status >= 0 && (status = tl_hw_decode_receive(video->decoder, video->decoded)) >= 0) {
        if (video->decoded->decode_error_flags && video->counts_flaws && !video->is_intra_only)
            tl_camera_video_lose_damaged(video); // and still sent, patched up from the frame before
        if (video->is_intra_only)
            convert_and_write(video, video->decoded);
        else
            tl_camera_video_send(video, video->decoded);
        av_frame_unref(video->decoded);
        video->failures = 0;
    }
    if (status != AVERROR(EAGAIN) && is_wanted)
        note_failure(video);
}

void tl_camera_video_flush(struct tl_camera_video *video)
{
    avcodec_flush_buffers(video->decoder);
}
