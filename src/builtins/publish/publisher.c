#include "publish/publisher.h"

#include <errno.h>
#include <inttypes.h>

#include "tracks/format.h"

// Live video that is older than this is of no use, once a later sync point has come.
#define MAX_DELAY_NS (3 * TL_SECOND)
#define MAX_QUEUED_BYTES ((size_t)64 << 20)
// For the links that have sent nothing when the first has. One that starts later costs a new connection.
#define LINK_TIMEOUT_NS (2 * TL_SECOND)
#define FIRST_PAUSE_NS (250 * TL_MILLISECOND)
#define MAX_PAUSE_NS (8 * TL_SECOND)
// A server that drops a session sooner, as for a wrong key, has not ended the back-off.
#define STEADY_NS (10 * TL_SECOND)
#define REPORT_INTERVAL_NS (60 * TL_SECOND)
#define TRIAL_NS (5 * TL_SECOND)
#define FLUSH_NS TL_SECOND

static const struct tl_sample *front(const struct tl_track *track)
{
    return tl_sample_queue_at(&track->queue, track->queue.first);
}

static void lose(struct tl_publisher *self, int64_t count)
{
    self->lost += (uint64_t)count;
    tl_count_lost(self->tracks.ctx, (uint64_t)count);
}

static void drop_before(struct tl_publisher *self, struct tl_track *track, int64_t index)
{
    lose(self, tl_sample_queue_drop_before(&track->queue, index));
}

static int64_t next_sync_point(const struct tl_track *track, int64_t floor)
{
    return tl_sample_queue_find_sync(&track->queue, floor, INT64_MIN);
}

static void drop_stale(struct tl_publisher *self)
{
    int64_t stale_ns = tl_now_ns() - MAX_DELAY_NS;
    TL_EACH_TRACK(track, &self->tracks) {
        struct tl_sample_queue *queue = &track->queue;
        for (int64_t next; front(track) && front(track)->arrival_ns < stale_ns &&
                           (next = next_sync_point(track, queue->first + 1)) < queue->end;)
            drop_before(self, track, next);
        while (queue->bytes > MAX_QUEUED_BYTES) {
            drop_before(self, track, next_sync_point(track, queue->first + 1));
            track->is_in_sync &= front(track) != NULL; // else what is to come refers to what was dropped
        }
    }
}

int tl_publisher_read(struct tl_publisher *self, struct tl_error *err)
{
    pthread_mutex_lock(&self->lock);
    int result = tl_tracks_read(&self->tracks, err);
    drop_stale(self);
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return result;
}

static void wait_until(struct tl_publisher *self, int64_t time_ns)
{
    struct timespec time = {time_ns / TL_SECOND, time_ns % TL_SECOND};
    pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &time);
}

// The track with the earliest sample, or NULL.
static struct tl_track *earliest(struct tl_publisher *self)
{
    struct tl_track *found = NULL;
    TL_EACH_TRACK(track, &self->tracks)
        if (front(track) && (!found || front(track)->dts_ns < front(found)->dts_ns))
            found = track;
    return found;
}

// Until every track that is sending has a sync point at its front. False when there will be nothing more to send.
static bool await_tracks(struct tl_publisher *self)
{
    for (int64_t began_ns = 0;;) {
        int64_t now_ns = tl_now_ns();
        bool is_any_behind = false;
        TL_EACH_TRACK(track, &self->tracks) {
            drop_before(self, track, next_sync_point(track, 0));
            is_any_behind |= track->seen_ns && !front(track) && now_ns - track->seen_ns < LINK_TIMEOUT_NS;
        }
        began_ns = !earliest(self) ? 0 : began_ns ? began_ns : now_ns;
        bool awaits_link = tl_tracks_missing(&self->tracks) && now_ns - began_ns < LINK_TIMEOUT_NS;
        if (self->is_ending || (began_ns && !is_any_behind && !awaits_link))
            return began_ns;
        if (began_ns)
            wait_until(self, now_ns + FIRST_PAUSE_NS);
        else
            pthread_cond_wait(&self->changed, &self->lock);
    }
}

static struct tl_publish_lane *lane_of(struct tl_publisher *self, const struct tl_track *track)
{
    return &self->lanes[track - self->tracks.items];
}

static int add_streams(struct tl_publisher *self, struct tl_error *err)
{
    self->start_ns = front(earliest(self))->dts_ns;
    for (;;) {
        const struct tl_track *next = NULL;
        TL_EACH_TRACK(track, &self->tracks)
            if (front(track) && !lane_of(self, track)->format && (!next || tl_track_comes_before(track, next)))
                next = track;
        if (!next)
            return 0;
        AVStream *stream = tl_publish_add_stream(&self->session, front(next), err);
        AVBufferRef *format = stream ? av_buffer_ref(front(next)->format) : NULL;
        if (!format)
            return tl_fail(err, "cannot publish %s: %s", next->source, stream ? "out of memory" : err->message);
        *lane_of(self, next) = (struct tl_publish_lane){format, stream, -1};
    }
}

// The lock is released meanwhile, so the packet is a copy.
static int send_front(struct tl_publisher *self, struct tl_track *track, struct tl_error *err)
{
    struct tl_publish_lane *lane = lane_of(self, track);
    AVPacket *packet = av_packet_alloc();
    if (packet)
        tl_sample_to_packet(front(track), lane->stream, self->start_ns, packet);
    if (!packet || av_packet_make_refcounted(packet) < 0) {
        av_packet_free(&packet);
        return tl_fail(err, "out of memory");
    }
    // RTMP counts in milliseconds, in which two times may meet.
    lane->last_dts = packet->dts = FFMAX(packet->dts, lane->last_dts + 1);
    packet->pts = FFMAX(packet->pts, packet->dts);
    tl_sample_queue_drop_before(&track->queue, track->queue.first + 1);

    pthread_mutex_unlock(&self->lock);
    int result = tl_publish_write(&self->session, packet, err);
    av_packet_free(&packet);
    pthread_mutex_lock(&self->lock);
    lose(self, result < 0);
    return result;
}

static void report_start(struct tl_publisher *self)
{
    if (self->failed_ns)
        tl_log(self->tracks.ctx, self->lost ? TL_WARN : TL_INFO,
               "publishing to %s again, after %.1f s. That cost at least %" PRIu64 " packets", self->url.shown,
               (double)(tl_now_ns() - self->failed_ns) / TL_SECOND, self->lost);
    else
        tl_log(self->tracks.ctx, TL_INFO, "publishing %u of %zu tracks to %s", self->session.muxer->nb_streams,
               tl_input_link_count(self->tracks.input), self->url.shown);
    self->failed_ns = self->announce_ns = 0;
    self->lost = self->failures = 0;
}

static void report_lag(struct tl_publisher *self)
{
    if (!self->lost || (self->reported_ns && tl_now_ns() - self->reported_ns < REPORT_INTERVAL_NS))
        return;
    tl_log(self->tracks.ctx, TL_WARN,
           "%s, or the network, is too slow: %" PRIu64 " packets were dropped to stay live. Lower the bit rate",
           self->url.shown, self->lost);
    self->lost = 0;
    self->reported_ns = tl_now_ns();
}

// Returns 0 when the node ends or the tracks need another header.
static int send_all(struct tl_publisher *self, struct tl_error *err)
{
    for (;;) {
        if (!self->announce_ns)
            report_lag(self);
        else if (tl_now_ns() >= self->announce_ns)
            report_start(self);
        struct tl_track *track = earliest(self);
        if (!track && self->is_ending)
            return 0;
        if (!track) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        const AVBufferRef *format = lane_of(self, track)->format;
        if (!format || format->data != front(track)->format->data) {
            tl_log(self->tracks.ctx, TL_INFO, "%s %s, which takes a new connection", track->source,
                   format ? "changed its size or format" : "has started");
            return 0;
        }
        if (send_front(self, track, err) < 0)
            return -1;
    }
}

static int run_session(struct tl_publisher *self, struct tl_error *err)
{
    pthread_mutex_unlock(&self->lock);
    int result = tl_publish_connect(&self->session, err);
    pthread_mutex_lock(&self->lock);
    if (result < 0)
        return tl_fail(err, "cannot publish to %s: %s", self->url.shown, err->message);
    // Some servers take any connection, and close it soon if the password is wrong.
    int64_t began_ns = tl_now_ns();
    self->announce_ns = began_ns + (self->was_turned_away ? TRIAL_NS : 0);
    result = send_all(self, err);
    self->was_turned_away = result < 0 && tl_now_ns() - began_ns < TRIAL_NS;
    return result == 0
               ? 0
               : tl_fail(err, "lost the server %s: %s%s", self->url.shown, err->message,
                         self->was_turned_away ? ", soon after connecting. Check the path, key or password in url"
                                               : "");
}

static void end_session(struct tl_publisher *self)
{
    TL_EACH_TRACK(track, &self->tracks)
        av_buffer_unref(&lane_of(self, track)->format);
    pthread_mutex_unlock(&self->lock);
    tl_publish_close(&self->session);
    pthread_mutex_lock(&self->lock);
}

static void back_off(struct tl_publisher *self, int64_t pause_ns, const struct tl_error *cause)
{
    self->failed_ns = self->failed_ns ? self->failed_ns : tl_now_ns();
    uint64_t before = self->failures++;
    if ((self->failures & before) == 0) // a power of two
        tl_log(self->tracks.ctx, TL_WARN, "%s. Trying again (failure %" PRIu64 ")", cause->message, self->failures);
    for (int64_t until_ns = tl_now_ns() + pause_ns; !self->is_ending && tl_now_ns() < until_ns;)
        wait_until(self, until_ns);
}

static void *run(void *publisher)
{
    struct tl_publisher *self = publisher;
    struct tl_error err;
    pthread_mutex_lock(&self->lock);
    for (int64_t pause_ns = 0; await_tracks(self);) {
        if (add_streams(self, &err) < 0) {
            end_session(self);
            tl_abort(self->tracks.ctx, &err);
            break;
        }
        int64_t began_ns = tl_now_ns();
        int result = run_session(self, &err);
        end_session(self);
        if (result == 0)
            continue;
        pause_ns =
            tl_now_ns() - began_ns > STEADY_NS ? FIRST_PAUSE_NS : av_clip64(2 * pause_ns, FIRST_PAUSE_NS, MAX_PAUSE_NS);
        back_off(self, pause_ns, &err);
        if (self->is_ending)
            break;
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

int tl_publisher_start(struct tl_publisher *self, struct tl_error *err)
{
    self->session.url = &self->url;
    self->tracks.is_live = true;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    errno = pthread_create(&self->thread, NULL, run, self);
    return errno ? tl_fail_errno(err, "cannot start a thread to publish") : 0;
}

void tl_publisher_stop(struct tl_publisher *self)
{
    self->session.give_up_ns = tl_now_ns() + FLUSH_NS;
    pthread_mutex_lock(&self->lock);
    self->is_ending = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);

    TL_EACH_TRACK(track, &self->tracks)
        drop_before(self, track, track->queue.end);
    if (self->lost)
        tl_log(self->tracks.ctx, TL_WARN, "%" PRIu64 " packets never reached %s", self->lost, self->url.shown);
}
