// network/ is CameraSource's back end for RTSP and HTTP. One thread reads the connection (receiver, over
// network_stream). A second stamps the packets (camera_clocks), and sends `audio` and `encoded_video` (passthrough).
// The main thread decodes from decode_queue, so slow decoding does not delay those outputs.
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <libavutil/time.h>

#include "camera/camera_video.h"
#include "ffmpeg/audio_track.h"
#include "network/camera_clocks.h"
#include "network/decode_queue.h"
#include "network/passthrough.h"

// A backlog is sent this many times faster than it was captured, so that readers' links do not overflow.
#define CATCH_UP_SPEED 10
#define MAX_PAUSE_NS (4 * TL_MILLISECOND)
#define DROPPED "the camera or the network dropped them"

struct pace {
    int64_t stamp_ns, sent_ns; // of a track's last packet
};

struct camera {
    struct tl_context *ctx;
    struct tl_network_stream stream;
    struct tl_receiver *receiver;
    struct tl_camera_video *video;
    struct tl_decode_queue queue;
    int wake_fd; // an eventfd that wakes `process`

    pthread_t sender;
    bool has_sender;
    atomic_bool has_ended; // and `failure` says why
    struct tl_error failure;

    // The sender's.
    struct tl_passthrough *passthrough; // NULL for a codec that bags do not carry
    struct tl_audio_track *audio_track; // or NULL
    struct tl_output *audio;
    struct tl_camera_clocks clocks;
    struct pace video_pace, audio_pace;
    atomic_uint_fast64_t audio_losses;
    bool has_sync_point, has_audio_stamp;
};

static void keep_pace(struct pace *pace, int64_t stamp_ns)
{
    int64_t pause_ns = FFMIN((stamp_ns - pace->stamp_ns) / CATCH_UP_SPEED, MAX_PAUSE_NS);
    int64_t wait_ns = pace->sent_ns + pause_ns - tl_now_ns();
    if (wait_ns > 0)
        av_usleep((unsigned)(wait_ns / TL_MICROSECOND));
    *pace = (struct pace){stamp_ns, tl_now_ns()};
}

static void take_video(struct camera *self, const struct tl_received *arrival)
{
    AVPacket *packet = arrival->packet;
    tl_camera_video_lose(self->video, tl_camera_clocks_stamp_video(&self->clocks, arrival), DROPPED);
    if (tl_camera_clocks_take_damage(&self->clocks))
        tl_camera_video_lose(self->video, 1, "the network lost part of it. Set transport to tcp");
    if (self->stream.video->codecpar->codec_id == AV_CODEC_ID_MJPEG)
        packet->flags |= AV_PKT_FLAG_KEY;
    self->has_sync_point = self->has_sync_point || packet->flags & AV_PKT_FLAG_KEY;
    if (!self->has_sync_point)
        return;

    keep_pace(&self->video_pace, packet->dts);
    bool is_wanted = tl_camera_video_is_read(self->video);
    tl_camera_video_lose(self->video, tl_decode_queue_push(&self->queue, packet, is_wanted),
                         "decoding, or a lossless reader, is slower than the camera");
    if (is_wanted)
        eventfd_write(self->wake_fd, 1);
    // When the frame is wanted, the decoder counts the loss.
    if (self->passthrough && !tl_passthrough_send(self->passthrough, packet) && !is_wanted)
        tl_camera_video_lose_damaged(self->video);
}

static void take_audio(struct camera *self, const struct tl_received *arrival)
{
    uint64_t missing = tl_camera_clocks_stamp_audio(&self->clocks, arrival);
    int64_t time_ns = arrival->packet->pts;
    bool is_read = tl_output_is_read(self->audio);
    tl_camera_lose(self->ctx, &self->audio_losses, is_read ? missing : 0, "sound packet", DROPPED);
    // A packet with no stamp follows the one before, so audio begins with the first that has one.
    self->has_audio_stamp = is_read && (self->has_audio_stamp || time_ns != TL_NO_TIME);
    if (self->has_audio_stamp && time_ns != TL_NO_TIME)
        keep_pace(&self->audio_pace, time_ns);
    if (self->has_audio_stamp)
        tl_audio_track_relay(self->audio_track, self->ctx, self->audio, arrival->packet, time_ns);
}

static void *run_sender(void *camera)
{
    struct camera *self = camera;
    tl_camera_clocks_preview(&self->clocks, self->receiver);
    for (struct tl_received arrival;
         !tl_is_ending(self->ctx) && tl_receiver_next(self->receiver, &arrival, &self->failure) == 0;
         av_packet_free(&arrival.packet)) {
        if (arrival.packet->stream_index == self->stream.video->index)
            take_video(self, &arrival);
        else if (self->audio_track)
            take_audio(self, &arrival);
    }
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

    const AVCodecParameters *video = self->stream.video->codecpar;
    tl_log(self->ctx, TL_INFO, "receiving %s: %dx%d %s, %s sound", self->stream.url.shown, video->width, video->height,
           avcodec_get_name(video->codec_id),
           self->stream.audio ? avcodec_get_name(self->stream.audio->codecpar->codec_id) : "no");
    self->clocks = (struct tl_camera_clocks){self->ctx, &self->stream};
    self->receiver = tl_receiver_start(&self->stream, err);
    return self->receiver ? 0 : -1;
}

static void close_camera(void *camera)
{
    struct camera *self = camera;
    if (self->has_sender)
        pthread_join(self->sender, NULL); // it sees that the node is ending
    tl_receiver_free(self->receiver);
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
    tl_watch_fd(self->ctx, self->wake_fd);
    errno = pthread_create(&self->sender, NULL, run_sender, self);
    self->has_sender = errno == 0;
    return self->has_sender ? 0 : tl_fail_errno(err, "cannot start a thread for the camera");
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
