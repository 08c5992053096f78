#include "audio/resampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <libavutil/fifo.h>
#include <libavutil/opt.h>
#include <libswresample/swresample.h>

#define MAX_QUEUED_BYTES ((int64_t)1 << 30)

// Ties a position in the run, counted in samples, to the capture clock. The two drift, so each block has a mark.
struct mark {
    int64_t offset_ns;
    int64_t timestamp_ns;
};

struct tl_resampler {
    struct tl_audio_format wanted, source, target;
    SwrContext *swr; // NULL between runs
    int64_t pushed, consumed;
    int64_t end_ns, tolerance_ns;
    struct mark mark; // the last at or before the front of the queue
    AVFifo *later_marks;

    uint8_t *queue;
    unsigned queue_size; // in bytes
    int first, count;
};

struct tl_resampler *tl_resampler_new(struct tl_audio_format target, struct tl_error *err)
{
    struct tl_resampler *resampler = calloc(1, sizeof *resampler);
    if (!resampler || !(resampler->later_marks = av_fifo_alloc2(16, sizeof(struct mark), AV_FIFO_FLAG_AUTO_GROW))) {
        free(resampler);
        tl_fail(err, "cannot convert sound: out of memory");
        return NULL;
    }
    resampler->wanted = resampler->source = resampler->target = target;
    return resampler;
}

void tl_resampler_free(struct tl_resampler *resampler)
{
    if (!resampler)
        return;
    swr_free(&resampler->swr);
    av_fifo_freep2(&resampler->later_marks);
    av_free(resampler->queue);
    free(resampler);
}

bool tl_resampler_breaks(const struct tl_resampler *resampler, const struct tl_audio *audio, const struct tl_bag *bag)
{
    if (!resampler->swr)
        return false;
    return (bag && bag->follows_drop) || !tl_audio_same_format(audio->format, resampler->source) ||
           (audio->timestamp_ns != TL_NO_TIME &&
            llabs(audio->timestamp_ns - resampler->end_ns) > resampler->tolerance_ns);
}

int64_t tl_resampler_end_ns(const struct tl_resampler *resampler)
{
    return resampler->swr ? resampler->end_ns : TL_NO_TIME;
}

// The library would change the level of mono, and refuses channel counts that have no usual layout.
static int set_mix(SwrContext *swr, const AVChannelLayout *from, const AVChannelLayout *to)
{
    int ins = from->nb_channels, outs = to->nb_channels;
    bool are_usual = from->order == AV_CHANNEL_ORDER_NATIVE && to->order == AV_CHANNEL_ORDER_NATIVE;
    if (ins == outs || (are_usual && ins > 1 && outs > 1))
        return av_opt_set_double(swr, "rematrix_maxval", 1, 0); // or a mix of floats could clip

    double weights[TL_AUDIO_MAX_CHANNELS * TL_AUDIO_MAX_CHANNELS];
    for (int out = 0; out < outs; out++)
        for (int in = 0; in < ins; in++)
            weights[out * ins + in] = outs == 1 ? 1.0 / ins : ins == 1 ? out < 2 : in == out;
    return swr_set_matrix(swr, weights, ins);
}

static enum AVSampleFormat sample_format(struct tl_audio_format format)
{
    return format.type == TL_F32 ? AV_SAMPLE_FMT_FLT : AV_SAMPLE_FMT_S16;
}

static int start_run(struct tl_resampler *resampler, struct tl_audio_format source)
{
    struct tl_audio_format target = resampler->wanted;
    target.channels = target.channels ? target.channels : source.channels;
    resampler->source = source;
    resampler->target = target;
    resampler->pushed = resampler->consumed = resampler->first = resampler->count = 0;
    av_fifo_reset2(resampler->later_marks);

    AVChannelLayout from = {0}, to = {0};
    av_channel_layout_default(&from, source.channels);
    av_channel_layout_default(&to, target.channels);
    int status = swr_alloc_set_opts2(&resampler->swr, &to, sample_format(target), target.rate, &from,
                                     sample_format(source), source.rate, 0, NULL);
    if (status >= 0)
        status = set_mix(resampler->swr, &from, &to);
    return status < 0 ? status : swr_init(resampler->swr);
}

// NULL flushes the filter.
static int convert(struct tl_resampler *resampler, const uint8_t *samples, int count)
{
    int64_t stride = (int64_t)tl_audio_stride(resampler->target);
    int room = swr_get_out_samples(resampler->swr, count);
    if (room < 0 || ((int64_t)resampler->count + room) * stride > MAX_QUEUED_BYTES)
        return AVERROR(ENOMEM);
    if (resampler->first)
        memmove(resampler->queue, resampler->queue + resampler->first * stride, (size_t)(resampler->count * stride));
    resampler->first = 0;

    size_t size = (size_t)((resampler->count + room + 1) * stride);
    uint8_t *queue = av_fast_realloc(resampler->queue, &resampler->queue_size, size);
    if (!queue) {
        resampler->queue_size = 0;
        return AVERROR(ENOMEM);
    }
    resampler->queue = queue;
    uint8_t *end = queue + resampler->count * stride;
    int made = swr_convert(resampler->swr, &end, room, samples ? &samples : NULL, count);
    resampler->count += FFMAX(made, 0);
    return made;
}

static void add_mark(struct tl_resampler *resampler, const struct tl_audio *audio, int64_t timestamp_ns)
{
    struct mark mark = {tl_samples_to_ns(resampler->pushed, audio->format.rate), timestamp_ns};
    if (resampler->pushed == 0)
        resampler->mark = mark;
    else
        av_fifo_write(resampler->later_marks, &mark, 1); // if this fails, the last mark serves for longer
    resampler->pushed += audio->count;

    int64_t duration_ns = tl_samples_to_ns(resampler->pushed, audio->format.rate) - mark.offset_ns;
    resampler->end_ns = timestamp_ns + duration_ns;
    resampler->tolerance_ns = tl_audio_gap_tolerance_ns(duration_ns);
}

int tl_resampler_push(struct tl_resampler *resampler, const struct tl_audio *audio, int64_t fallback_ns,
                      struct tl_error *err)
{
    int64_t timestamp_ns = audio->timestamp_ns;
    if (timestamp_ns == TL_NO_TIME)
        timestamp_ns = resampler->swr ? resampler->end_ns : av_clip64(fallback_ns, INT64_MIN / 4, INT64_MAX / 4);

    int status = resampler->swr ? 0 : start_run(resampler, audio->format);
    if (status >= 0 && audio->count > 0)
        status = convert(resampler, audio->samples, audio->count);
    if (status < 0) {
        swr_free(&resampler->swr);
        return tl_fail(err, "cannot convert %d samples of %d Hz in %d channels to %d Hz in %d: %s", audio->count,
                       audio->format.rate, audio->format.channels, resampler->target.rate, resampler->target.channels,
                       av_err2str(status));
    }
    add_mark(resampler, audio, timestamp_ns);
    return 0;
}

void tl_resampler_end_run(struct tl_resampler *resampler)
{
    if (resampler->swr)
        convert(resampler, NULL, 0);
    swr_free(&resampler->swr);
}

static int64_t front_offset_ns(const struct tl_resampler *resampler)
{
    return tl_samples_to_ns(resampler->consumed, resampler->target.rate);
}

struct tl_audio tl_resampler_queued(const struct tl_resampler *resampler)
{
    size_t offset = (size_t)resampler->first * tl_audio_stride(resampler->target);
    return (struct tl_audio){
        .format = resampler->target,
        .samples = resampler->queue ? resampler->queue + offset : NULL,
        .count = resampler->count,
        .timestamp_ns = resampler->mark.timestamp_ns + front_offset_ns(resampler) - resampler->mark.offset_ns,
    };
}

void tl_resampler_consume(struct tl_resampler *resampler, int count)
{
    count = av_clip(count, 0, resampler->count);
    resampler->first += count;
    resampler->count -= count;
    resampler->consumed += count;

    struct mark next;
    while (av_fifo_peek(resampler->later_marks, &next, 1, 0) >= 0 && next.offset_ns <= front_offset_ns(resampler))
        av_fifo_read(resampler->later_marks, &resampler->mark, 1);
}

void tl_resampler_stretch(struct tl_resampler *resampler, double fraction)
{
    // Even a stretch of 0 would turn the filter on, and the samples would no longer be exact.
    if (resampler->swr && fraction != 0)
        swr_set_compensation(resampler->swr, (int)lround(fraction * resampler->target.rate), resampler->target.rate);
}
