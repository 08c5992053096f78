#include "network/receiver.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "ffmpeg/av_log.h"

// When the queue is full, the connection is left to wait.
#define QUEUE_LENGTH 4096
#define MAX_BYTES ((size_t)64 << 20)

struct tl_receiver {
    struct tl_network_stream *stream;
    pthread_t thread;
    int64_t frame_began_ns; // of the frame that FFmpeg's parser holds; 0 before the first

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct tl_received queue[QUEUE_LENGTH];
    size_t first, count, bytes;
    bool has_ended; // and `failure` says why
    struct tl_error failure;
};

// FFmpeg knows that a frame is whole only when the next begins. So each began to arrive when the one before came out.
static void undo_parser_delay(struct tl_receiver *self, struct tl_received *arrival)
{
    int64_t now_ns = arrival->time_ns;
    arrival->time_ns = self->frame_began_ns;
    if (!self->frame_began_ns) { // its time is only a guess, which must not anchor the clock
        arrival->time_ns = FFMAX(self->stream->connected_ns, now_ns - TL_SECOND);
        arrival->packet->pts = arrival->packet->dts = AV_NOPTS_VALUE;
    }
    self->frame_began_ns = now_ns;
}

static bool receive(struct tl_receiver *self, struct tl_received *arrival)
{
    arrival->packet = av_packet_alloc();
    if (!arrival->packet) {
        tl_fail(&self->failure, "cannot read from the camera: out of memory");
        return false;
    }
    if (tl_network_stream_read(self->stream, arrival->packet, &self->failure) < 0) {
        av_packet_free(&arrival->packet);
        return false;
    }
    arrival->time_ns = tl_now_ns();
    arrival->follows_loss = tl_av_take_errors().rtp_losses;
    if (self->stream->is_video_parsed && arrival->packet->stream_index == self->stream->video->index)
        undo_parser_delay(self, arrival);
    return true;
}

static void *run(void *receiver)
{
    struct tl_receiver *self = receiver;
    for (bool is_alive = true; is_alive;) {
        struct tl_received arrival;
        is_alive = receive(self, &arrival);
        pthread_mutex_lock(&self->lock);
        if (is_alive) {
            self->queue[(self->first + self->count++) % QUEUE_LENGTH] = arrival;
            self->bytes += (size_t)arrival.packet->size;
        }
        self->has_ended = !is_alive;
        pthread_cond_broadcast(&self->changed);
        while ((self->count == QUEUE_LENGTH || self->bytes > MAX_BYTES) && !self->stream->is_cancelled)
            pthread_cond_wait(&self->changed, &self->lock);
        is_alive &= !self->stream->is_cancelled;
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

struct tl_receiver *tl_receiver_start(struct tl_network_stream *stream, struct tl_error *err)
{
    struct tl_receiver *self = calloc(1, sizeof *self);
    if (self) {
        self->stream = stream;
        pthread_mutex_init(&self->lock, NULL);
        pthread_cond_init(&self->changed, NULL);
        if ((errno = pthread_create(&self->thread, NULL, run, self)) == 0)
            return self;
    }
    tl_fail_errno(err, "cannot start a thread for the camera");
    free(self);
    return NULL;
}

static struct tl_received take_first(struct tl_receiver *self)
{
    struct tl_received arrival = self->queue[self->first];
    self->first = (self->first + 1) % QUEUE_LENGTH;
    self->count--;
    self->bytes -= (size_t)arrival.packet->size;
    return arrival;
}

void tl_receiver_free(struct tl_receiver *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stream->is_cancelled = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    while (self->count)
        av_packet_free(&(AVPacket *){take_first(self).packet});
    free(self);
}

bool tl_receiver_peek(struct tl_receiver *self, size_t index, struct tl_received *arrival)
{
    pthread_mutex_lock(&self->lock);
    bool is_there = index < self->count;
    if (is_there)
        *arrival = self->queue[(self->first + index) % QUEUE_LENGTH];
    pthread_mutex_unlock(&self->lock);
    return is_there;
}

int tl_receiver_next(struct tl_receiver *self, struct tl_received *arrival, struct tl_error *err)
{
    pthread_mutex_lock(&self->lock);
    while (!self->count && !self->has_ended)
        pthread_cond_wait(&self->changed, &self->lock);
    int result = self->count ? 0 : tl_fail(err, "%s", self->failure.message);
    if (self->count)
        *arrival = take_first(self);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return result;
}
