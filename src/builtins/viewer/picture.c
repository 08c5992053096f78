#include "viewer/picture.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <libavutil/opt.h>

#define QUANTIZER 4 // from 2, the best, to 31
#define OLDEST_STAMP_NS (60 * TL_SECOND)

struct tl_pictures {
    struct tl_context *ctx;

    pthread_mutex_t lock; // never held for long, since the node's loop takes it
    pthread_cond_t changed;
    struct tl_frame *frame;
    struct tl_picture latest;
    bool has_ended;

    pthread_mutex_t encoding; // for the rest
    AVCodecContext *encoder;
    AVFrame *image;
    struct tl_picture encoded;
};

struct tl_pictures *tl_pictures_new(struct tl_context *ctx, struct tl_error *err)
{
    struct tl_pictures *self = malloc(sizeof *self);
    if (self)
        *self = (struct tl_pictures){ctx,
                                     PTHREAD_MUTEX_INITIALIZER,
                                     PTHREAD_COND_INITIALIZER,
                                     .encoding = PTHREAD_MUTEX_INITIALIZER,
                                     .image = av_frame_alloc(),
                                     .encoded.jpeg = av_packet_alloc()};
    av_log_set_level(AV_LOG_QUIET);
    if (self && self->image && self->encoded.jpeg)
        return self;
    tl_fail(err, "out of memory");
    tl_pictures_free(self);
    return NULL;
}

void tl_pictures_free(struct tl_pictures *self)
{
    if (!self)
        return;
    tl_frame_release(self->frame);
    avcodec_free_context(&self->encoder);
    av_frame_free(&self->image);
    av_packet_free(&self->encoded.jpeg);
    free(self);
}

void tl_pictures_put(struct tl_pictures *self, struct tl_frame *frame, int64_t timestamp_ns)
{
    int64_t now_ns = tl_now_ns();
    bool is_on_our_clock = timestamp_ns <= now_ns && timestamp_ns > now_ns - OLDEST_STAMP_NS;
    pthread_mutex_lock(&self->lock);
    FFSWAP(struct tl_frame *, self->frame, frame);
    self->latest = (struct tl_picture){now_ns, timestamp_ns, is_on_our_clock ? timestamp_ns : now_ns};
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    tl_frame_release(frame);
}

void tl_pictures_end(struct tl_pictures *self)
{
    pthread_mutex_lock(&self->lock);
    self->has_ended = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

bool tl_pictures_wait(struct tl_pictures *self, int64_t seen, int64_t timeout_ns, struct tl_picture *picture)
{
    int64_t until_ns = tl_now_ns() + timeout_ns;
    struct timespec until = {until_ns / TL_SECOND, until_ns % TL_SECOND};
    pthread_mutex_lock(&self->lock);
    while (!self->has_ended && (!self->frame || self->latest.number == seen) && tl_now_ns() < until_ns)
        pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until);
    *picture = self->latest;
    bool goes_on = !self->has_ended;
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static int open_encoder(struct tl_pictures *self, int width, int height)
{
    avcodec_free_context(&self->encoder);
    av_frame_unref(self->image);
    AVCodecContext *encoder = self->encoder = avcodec_alloc_context3(avcodec_find_encoder(AV_CODEC_ID_MJPEG));
    if (!encoder)
        return AVERROR(ENOMEM);
    self->image->width = encoder->width = width;
    self->image->height = encoder->height = height;
    self->image->format = encoder->pix_fmt = AV_PIX_FMT_YUV420P;
    self->image->color_range = encoder->color_range = AVCOL_RANGE_JPEG;
    self->image->quality = encoder->global_quality = QUANTIZER * FF_QP2LAMBDA;
    encoder->flags |= AV_CODEC_FLAG_QSCALE;
    encoder->time_base = (AVRational){1, 25};
    av_opt_set(encoder->priv_data, "huffman", "default", 0); // the best tables take a second pass
    int status = avcodec_open2(encoder, NULL, NULL);
    if (status < 0 || (status = av_frame_get_buffer(self->image, 0)) < 0)
        avcodec_free_context(&self->encoder);
    return status;
}

static int encode(struct tl_pictures *self, struct tl_frame *frame, struct tl_error *err)
{
    struct tl_image source;
    if (tl_frame_view(frame, tl_frame_layout(frame)->format, &source, err) < 0)
        return -1;
    AVFrame *image = self->image;
    int width = (int)source.layout.width, height = (int)source.layout.height;
    int status = self->encoder && image->width == width && image->height == height ? av_frame_make_writable(image)
                                                                                   : open_encoder(self, width, height);
    if (status >= 0) {
        struct tl_image target = {
            {TL_FORMAT_I420, source.layout.width, source.layout.height, TL_MATRIX_BT601, true, true},
            {image->data[0], image->data[1], image->data[2]},
            {(size_t)image->linesize[0], (size_t)image->linesize[1], (size_t)image->linesize[2]},
        };
        if (tl_image_show(&source, &target, err) < 0)
            return -1;
        image->pts = self->encoded.jpeg->size ? self->encoded.jpeg->pts + 1 : 0;
        status = avcodec_send_frame(self->encoder, image);
    }
    if (status >= 0 && (status = avcodec_receive_packet(self->encoder, self->encoded.jpeg)) >= 0)
        return 0;
    avcodec_free_context(&self->encoder);
    return tl_fail(err, "cannot make a JPEG of %dx%d: %s", width, height, av_err2str(status));
}

static int encode_latest(struct tl_pictures *self, struct tl_error *err)
{
    pthread_mutex_lock(&self->lock);
    struct tl_picture latest = self->latest;
    const char *id = tl_frame_info(self->frame)->surface_id;
    bool is_new = latest.number != self->encoded.number;
    struct tl_frame *frame = is_new ? tl_frame_open(self->ctx, id, strlen(id), err) : NULL;
    pthread_mutex_unlock(&self->lock);
    if (!is_new)
        return 0;

    int result = frame ? encode(self, frame, err) : -1;
    tl_frame_release(frame);
    latest.jpeg = self->encoded.jpeg;
    self->encoded = result == 0 ? latest : (struct tl_picture){.jpeg = latest.jpeg};
    return result;
}

int tl_pictures_get(struct tl_pictures *self, struct tl_picture *picture, struct tl_error *err)
{
    pthread_mutex_lock(&self->encoding);
    int result = encode_latest(self, err);
    *picture = self->encoded;
    picture->jpeg = result == 0 ? av_packet_clone(self->encoded.jpeg) : NULL;
    pthread_mutex_unlock(&self->encoding);
    return result < 0 || picture->jpeg ? result : tl_fail(err, "out of memory");
}
