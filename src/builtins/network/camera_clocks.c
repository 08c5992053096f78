#include "network/camera_clocks.h"

#include <libavutil/time.h>

#include "common/util.h"
#include "ffmpeg/compat.h"

// A camera may open with a burst of older frames, which can come with pauses. Those that arrive in this time, closer
// together than any camera takes them, are of it.
#define BURST_NS (300 * TL_MILLISECOND)
#define BURST_INTERVAL_NS (8 * TL_MILLISECOND)
#define MAX_BURST_STEP_NS (1500 * TL_MILLISECOND)
#define MAX_REORDERING_NS (5 * TL_SECOND)
// Tracks that are further apart than this do not share a clock, and a skew that changes by more has jumped.
#define MAX_SKEW_NS (600 * TL_MILLISECOND)
#define MAX_STRAY_NS (100 * TL_MILLISECOND)
#define SKEW_SLEW 200
// A gap shows two frames after it, and FFmpeg's parser holds a third.
#define FRAMES_TO_EXPLAIN 4
// No real stamp comes near this, and below it the sums cannot overflow.
#define MAX_STAMP_NS (INT64_MAX / 8)

static int64_t camera_time(const struct tl_camera_clocks *self, const AVPacket *packet, int64_t stamp)
{
    if (stamp == AV_NOPTS_VALUE || !self->stream->has_stamps)
        return TL_NO_TIME;
    const AVStream *track =
        packet->stream_index == self->stream->video->index ? self->stream->video : self->stream->audio;
    int64_t time_ns = av_rescale_q(stamp, track->time_base, TL_NANOSECONDS);
    return time_ns > -MAX_STAMP_NS && time_ns < MAX_STAMP_NS ? time_ns : TL_NO_TIME;
}

static void preview(struct tl_camera_clocks *self, struct tl_receiver *receiver, const AVStream *track,
                    struct tl_live_clock *clock)
{
    struct tl_received arrival;
    int64_t last_camera_ns = 0, last_arrival_ns = 0;
    for (size_t i = 0; track && tl_receiver_peek(receiver, i, &arrival); i++) {
        int64_t camera_ns = camera_time(self, arrival.packet, arrival.packet->dts);
        if (arrival.packet->stream_index != track->index || camera_ns == TL_NO_TIME)
            continue;
        if (clock->is_anchored && FFABS(camera_ns - last_camera_ns) > MAX_BURST_STEP_NS)
            return;
        if (!clock->is_anchored || arrival.time_ns - last_arrival_ns <= BURST_INTERVAL_NS)
            tl_live_clock_preview(clock, camera_ns, arrival.time_ns);
        last_camera_ns = camera_ns;
        last_arrival_ns = arrival.time_ns;
    }
}

void tl_camera_clocks_preview(struct tl_camera_clocks *self, struct tl_receiver *receiver)
{
    if (!self->stream->has_stamps)
        return;
    // With B-frames the first few packets have no decode time, and can be placed only by one that has.
    int64_t until_ns = tl_now_ns() + (self->stream->has_b_frames ? MAX_REORDERING_NS : 0);
    do {
        av_usleep(BURST_NS / TL_MICROSECOND);
        preview(self, receiver, self->stream->video, &self->video);
    } while (!self->video.is_anchored && tl_now_ns() < until_ns && !tl_is_ending(self->ctx));
    preview(self, receiver, self->stream->audio, &self->audio);
}

static int64_t place(struct tl_camera_clocks *self, struct tl_live_clock *clock, int64_t camera_ns,
                     const struct tl_received *arrival)
{
    // FFmpeg shifts a track's stamps at its first RTCP report, which shows on the frame before if a parser holds one.
    int *synced = &self->synced[clock == &self->audio],
        shifted = clock == &self->video && self->stream->is_video_parsed ? 2 : 1;
    if (*synced ? *synced <= shifted : av_packet_get_side_data(arrival->packet, AV_PKT_DATA_PRFT, NULL) != NULL)
        ++*synced;
    clock->is_being_set = self->stream->is_rtsp && *synced == shifted;

    bool was_wrong = clock->is_wrong;
    int64_t time_ns = tl_live_clock_place(clock, camera_ns, arrival->time_ns);
    if (clock->is_wrong && !was_wrong && tl_is_power_of_ten(self->alarms++ / 2 + 1))
        tl_log(self->ctx, TL_WARN,
               "the clock of the camera's %s is slow, fast or erratic, or the network cannot keep up. So it is stamped "
               "on arrival until that passes. Restart the camera, or lower its bit rate",
               clock == &self->video ? "video" : "audio");
    return time_ns;
}

static uint64_t weigh_loss(struct tl_camera_clocks *self, const struct tl_received *arrival, uint64_t missing)
{
    if (missing)
        self->unexplained_for = 0;
    if (arrival->follows_loss && !self->unexplained_for && !missing)
        self->unexplained_for = 1;
    return missing;
}

bool tl_camera_clocks_take_damage(struct tl_camera_clocks *self)
{
    if (!self->unexplained_for || self->unexplained_for++ <= FRAMES_TO_EXPLAIN)
        return false;
    self->unexplained_for = 0;
    return true;
}

uint64_t tl_camera_clocks_stamp_video(struct tl_camera_clocks *self, const struct tl_received *arrival)
{
    struct tl_live_clock *clock = &self->video;
    AVPacket *packet = arrival->packet;
    int64_t decode_ns = camera_time(self, packet, packet->dts), show_ns = camera_time(self, packet, packet->pts);
    bool is_stamped = decode_ns != TL_NO_TIME;
    packet->dts = is_stamped ? place(self, clock, decode_ns, arrival) : tl_live_clock_guess(clock, arrival->time_ns);

    int64_t delay_ns = 0; // of a frame that is shown after others that follow it
    if (show_ns != TL_NO_TIME && clock->is_anchored)
        delay_ns = is_stamped ? show_ns - decode_ns : show_ns + clock->offset_ns - packet->dts;
    packet->pts = packet->dts + FFMAX(tl_live_clock_scale(clock, delay_ns), 0);
    return weigh_loss(self, arrival, is_stamped ? tl_live_clock_missing(clock) : 0);
}

// Audio and video take different times to leave a camera. Where they share a clock, that shows the skew between them.
static int64_t place_audio(struct tl_camera_clocks *self, int64_t camera_ns, const struct tl_received *arrival)
{
    int64_t own_ns = place(self, &self->audio, camera_ns, arrival);
    int64_t skew_ns = camera_ns + self->video.offset_ns - own_ns, most_ns = self->audio.steps_ns[0] / SKEW_SLEW;
    bool is_shared = self->video.is_anchored && FFABS(skew_ns) < MAX_SKEW_NS;
    if (self->video.is_wrong || self->audio.is_wrong)
        self->skew_ns = 0;
    else if (is_shared && !self->has_skew)
        self->skew_ns = skew_ns;
    else if (is_shared && FFABS(skew_ns - self->skew_ns) < MAX_STRAY_NS)
        self->skew_ns += av_clip64(skew_ns - self->skew_ns, -most_ns, most_ns);
    self->has_skew = true;
    return own_ns + self->skew_ns;
}

uint64_t tl_camera_clocks_stamp_audio(struct tl_camera_clocks *self, const struct tl_received *arrival)
{
    AVPacket *packet = arrival->packet;
    int64_t camera_ns = camera_time(self, packet, packet->pts), length_ns = camera_time(self, packet, packet->duration);
    packet->pts = camera_ns == TL_NO_TIME ? TL_NO_TIME : place_audio(self, camera_ns, arrival);
    bool was_resynced = self->stream->is_rtsp && self->audio.jumped_ns == arrival->time_ns;
    if (camera_ns != TL_NO_TIME && length_ns != TL_NO_TIME && !was_resynced)
        return weigh_loss(self, arrival, tl_audio_gaps_note(&self->audio_gaps, camera_ns, length_ns));
    self->audio_gaps = (struct tl_audio_gaps){0};
    return weigh_loss(self, arrival, 0);
}
