// network/ is CameraSource's back end for RTSP and HTTP. A thread receives (network_stream), stamps (live_clock), and
// sends `audio` and `encoded_video` (passthrough). The main thread decodes from decode_queue, so slow decoding neither
// delays those outputs nor skews the arrival times.
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <libavutil/avstring.h>

#include "camera/camera_video.h"
#include "ffmpeg/audio_track.h"
#include "ffmpeg/compat.h"
#include "network/decode_queue.h"
#include "network/live_clock.h"
#include "network/network_stream.h"
#include "network/passthrough.h"

// How long the first packets are held, until the stream's opening burst is over.
#define PREVIEW_NS (100 * TL_MILLISECOND)
#define MAX_PREVIEWED 512
// Audio further than this from the video is on another clock.
#define MAX_AUDIO_SKEW_NS (2 * TL_SECOND)
// No real stamp comes near this, and below it the sums cannot overflow.
#define MAX_STAMP_NS (INT64_MAX / 8)
#define DROPPED "the camera or the network dropped them"

struct camera {
    struct tl_context *ctx;
    struct tl_network_stream stream;
    struct tl_camera_video *video;
    struct tl_decode_queue queue;
    int wake_fd; // an eventfd that wakes `process`

    pthread_t receiver;
    bool has_receiver;
    atomic_bool has_ended; // and `failure` says why
    struct tl_error failure;

    // The receiver's.
    struct tl_passthrough *passthrough; // NULL for a codec that bags do not carry
    struct tl_audio_track *audio_track; // or NULL
    struct tl_output *audio;
    struct tl_live_clock video_clock, audio_clock;
    struct tl_audio_gaps audio_gaps;
    atomic_uint_fast64_t audio_losses;
    bool has_sync_point, has_audio_stamp;
};

struct arrival {
    AVPacket *packet;
    int64_t time_ns;
};

// These formats have no stamps, and FFmpeg makes some up.
static bool has_own_clock(const struct camera *self)
{
    const AVInputFormat *format = self->stream.container->iformat;
    return !av_match_name(format->name, "mpjpeg,mjpeg,jpeg_pipe,h264,hevc");
}

static int64_t camera_time(const struct camera *self, const AVPacket *packet, int64_t stamp)
{
    if (stamp == AV_NOPTS_VALUE || !has_own_clock(self))
        return TL_NO_TIME;
    AVRational unit = self->stream.container->streams[packet->stream_index]->time_base;
    int64_t time_ns = av_rescale_q(stamp, unit, TL_NANOSECONDS);
    return time_ns > -MAX_STAMP_NS && time_ns < MAX_STAMP_NS ? time_ns : TL_NO_TIME;
}

static void stamp_video(struct camera *self, AVPacket *packet, int64_t arrival_ns)
{
    struct tl_live_clock *clock = &self->video_clock;
    int64_t decode_ns = camera_time(self, packet, packet->dts), show_ns = camera_time(self, packet, packet->pts);
    if (decode_ns != TL_NO_TIME) {
        packet->dts = tl_live_clock_place(clock, decode_ns, arrival_ns);
        tl_camera_video_lose(self->video, tl_live_clock_missing(clock), DROPPED);
    } else {
        packet->dts = tl_live_clock_guess(clock, arrival_ns);
    }
    bool is_reordered = show_ns != TL_NO_TIME && show_ns != decode_ns && clock->is_anchored;
    packet->pts =
        is_reordered ? av_clip64(show_ns + clock->offset_ns, packet->dts, packet->dts + 10 * TL_SECOND) : packet->dts;
}

static void take_video(struct camera *self, AVPacket *packet, int64_t arrival_ns)
{
    stamp_video(self, packet, arrival_ns);
    if (self->stream.video->codecpar->codec_id == AV_CODEC_ID_MJPEG)
        packet->flags |= AV_PKT_FLAG_KEY;
    self->has_sync_point = self->has_sync_point || packet->flags & AV_PKT_FLAG_KEY;
    if (!self->has_sync_point)
        return;

    bool is_wanted = tl_camera_video_is_read(self->video);
    tl_camera_video_lose(self->video, tl_decode_queue_push(&self->queue, packet, is_wanted),
                         "decoding, or a lossless reader, is slower than the camera");
    if (is_wanted)
        eventfd_write(self->wake_fd, 1);
    // When the frame is wanted, the decoder counts the loss.
    if (self->passthrough && !tl_passthrough_send(self->passthrough, packet) && !is_wanted)
        tl_camera_video_lose(self->video, 1, "the camera's picture was damaged");
}

// Uses the video's clock, to keep the camera's A/V sync, unless that is clearly wrong.
static int64_t stamp_audio(struct camera *self, const AVPacket *packet, int64_t arrival_ns)
{
    const struct tl_live_clock *shared = &self->video_clock;
    int64_t camera_ns = camera_time(self, packet, packet->pts);
    if (camera_ns == TL_NO_TIME)
        return TL_NO_TIME;
    int64_t time_ns = camera_ns + shared->offset_ns;
    int64_t video_ns = shared->last_camera_ns + shared->offset_ns;
    if (shared->is_anchored && !self->audio_clock.is_anchored && FFABS(time_ns - video_ns) < MAX_AUDIO_SKEW_NS)
        return time_ns;
    return tl_live_clock_place(&self->audio_clock, camera_ns, arrival_ns);
}

static void count_audio_gaps(struct camera *self, const AVPacket *packet)
{
    int64_t camera_ns = camera_time(self, packet, packet->pts), length_ns = camera_time(self, packet, packet->duration);
    if (camera_ns == TL_NO_TIME || length_ns == TL_NO_TIME) {
        self->audio_gaps = (struct tl_audio_gaps){0};
        return;
    }
    uint64_t missing = tl_audio_gaps_note(&self->audio_gaps, camera_ns, length_ns);
    if (missing && tl_output_is_read(self->audio))
        tl_camera_lose(self->ctx, &self->audio_losses, missing, "sound packet", DROPPED);
}

static void take_audio(struct camera *self, const AVPacket *packet, int64_t arrival_ns)
{
    count_audio_gaps(self, packet);
    // A packet with no stamp follows the one before, so audio begins with the first that has one.
    int64_t time_ns = stamp_audio(self, packet, arrival_ns);
    self->has_audio_stamp = tl_output_is_read(self->audio) && (self->has_audio_stamp || time_ns != TL_NO_TIME);
    if (self->has_audio_stamp)
        tl_audio_track_relay(self->audio_track, self->ctx, self->audio, packet, time_ns);
}

static void take(struct camera *self, struct arrival *arrival)
{
    AVPacket *packet = arrival->packet;
    if (packet->stream_index == self->stream.video->index)
        take_video(self, packet, arrival->time_ns);
    else if (self->audio_track)
        take_audio(self, packet, arrival->time_ns);
    av_packet_free(&arrival->packet);
}

static bool receive(struct camera *self, struct arrival *arrival)
{
    arrival->packet = av_packet_alloc();
    int result = arrival->packet ? tl_network_stream_read(&self->stream, arrival->packet, &self->failure)
                                 : tl_fail(&self->failure, "cannot read from the camera: out of memory");
    arrival->time_ns = tl_now_ns();
    if (result < 0)
        av_packet_free(&arrival->packet);
    return result == 0;
}

static bool take_opening_burst(struct camera *self)
{
    struct arrival held[MAX_PREVIEWED];
    size_t count = 0;
    bool is_alive = true;
    for (int64_t until_ns = tl_now_ns() + PREVIEW_NS; count < MAX_PREVIEWED && tl_now_ns() < until_ns; count++) {
        is_alive = receive(self, &held[count]);
        if (!is_alive)
            break;
        const AVPacket *packet = held[count].packet;
        int64_t camera_ns = camera_time(self, packet, packet->dts);
        if (packet->stream_index == self->stream.video->index && camera_ns != TL_NO_TIME)
            tl_live_clock_preview(&self->video_clock, camera_ns, held[count].time_ns);
    }
    for (size_t i = 0; i < count; i++)
        take(self, &held[i]);
    return is_alive;
}

static void *run_receiver(void *camera)
{
    struct camera *self = camera;
    if (!has_own_clock(self) || take_opening_burst(self))
        for (struct arrival arrival; receive(self, &arrival);)
            take(self, &arrival);
    atomic_store(&self->has_ended, true);
    eventfd_write(self->wake_fd, 1);
    return NULL;
}

static int open_passthrough(struct camera *self, struct tl_error *err)
{
    const AVCodecParameters *coded = self->stream.video->codecpar;
    struct tl_output *output = tl_output(self->ctx, "encoded_video", err);
    if (!output)
        return -1;
    if (tl_passthrough_takes(coded->codec_id)) {
        self->passthrough = tl_passthrough_open(output, coded, err);
        return self->passthrough ? 0 : -1;
    }
    if (tl_output_is_linked(output))
        tl_log(self->ctx, TL_WARN,
               "encoded_video stays silent, as the camera sends %s. Set it to H.264, or link video to an H264Encoder",
               avcodec_get_name(coded->codec_id));
    return 0;
}

// Missing audio is only a warning.
static int open_audio(struct camera *self, struct tl_error *err)
{
    self->audio = tl_output(self->ctx, "audio", err);
    if (!self->audio)
        return -1;
    struct tl_error cause = {"the camera sends no sound. Turn it on in the camera's settings"};
    self->audio_track = self->stream.audio ? tl_audio_track_open(self->stream.audio, &cause) : NULL;
    if (!self->audio_track && tl_output_is_linked(self->audio))
        tl_log(self->ctx, TL_WARN, "audio stays silent: %s", cause.message);
    return 0;
}

static int open_parts(struct camera *self, const struct tl_camera_config *config, struct tl_error *err)
{
    self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->wake_fd < 0)
        return tl_fail_errno(err, "cannot open a camera");
    if (tl_network_stream_open(&self->stream, self->ctx, config, err) < 0)
        return -1;
    self->video = tl_camera_video_open(self->ctx, config, self->stream.video->codecpar, err);
    if (!self->video || open_passthrough(self, err) < 0 || open_audio(self, err) < 0)
        return tl_fail(err, "cannot use the camera %s: %s", self->stream.url.shown, err->message);
    return 0;
}

static void close_camera(void *camera)
{
    struct camera *self = camera;
    if (self->has_receiver)
        pthread_join(self->receiver, NULL); // it sees that the node is ending
    tl_decode_queue_clear(&self->queue);
    tl_audio_track_close(self->audio_track);
    tl_passthrough_close(self->passthrough);
    tl_camera_video_close(self->video);
    tl_network_stream_close(&self->stream);
    if (self->wake_fd >= 0)
        close(self->wake_fd);
    free(self);
}

static void *open_camera(struct tl_context *ctx, const struct tl_camera_config *config, struct tl_error *err)
{
    struct camera *self = calloc(1, sizeof *self);
    if (!self) {
        tl_fail(err, "cannot open a camera: out of memory");
        return NULL;
    }
    self->ctx = ctx;
    pthread_mutex_init(&self->queue.lock, NULL);
    if (open_parts(self, config, err) == 0)
        return self;
    close_camera(self);
    return NULL;
}

static int start(void *camera, struct tl_error *err)
{
    struct camera *self = camera;
    const AVCodecParameters *video = self->stream.video->codecpar;
    tl_log(self->ctx, TL_INFO, "receiving %s: %dx%d %s, %s sound", self->stream.url.shown, video->width, video->height,
           avcodec_get_name(video->codec_id),
           self->stream.audio ? avcodec_get_name(self->stream.audio->codecpar->codec_id) : "no");
    tl_watch_fd(self->ctx, self->wake_fd);
    errno = pthread_create(&self->receiver, NULL, run_receiver, self);
    self->has_receiver = errno == 0;
    return self->has_receiver ? 0 : tl_fail_errno(err, "cannot start a thread for the camera");
}

static int process(void *camera, struct tl_error *err)
{
    struct camera *self = camera;
    eventfd_t count = 0;
    eventfd_read(self->wake_fd, &count);
    bool has_ended = atomic_load(&self->has_ended), after_break = false; // before the queue: all that came is shown
    for (AVPacket *packet; !tl_is_ending(self->ctx) && tl_camera_video_is_read(self->video) &&
                           (packet = tl_decode_queue_pop(&self->queue, &after_break));) {
        if (after_break)
            tl_camera_video_flush(self->video);
        tl_camera_video_decode(self->video, packet);
        av_packet_free(&packet);
    }
    return has_ended && !tl_is_ending(self->ctx) ? tl_fail(err, "%s", self->failure.message) : 0;
}

const struct tl_camera_kind tl_network_camera = {open_camera, start, process, close_camera};
