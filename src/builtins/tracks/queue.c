#include "tracks/queue.h"

#include <stdlib.h>
#include <string.h>

#include <libavcodec/avcodec.h>

static size_t footprint(size_t size)
{
    return sizeof(struct tl_sample) + size + AV_INPUT_BUFFER_PADDING_SIZE;
}

static bool grow(struct tl_sample_queue *queue)
{
    int64_t capacity = queue->capacity ? 2 * queue->capacity : 256;
    struct tl_sample **ring = calloc((size_t)capacity, sizeof(struct tl_sample *));
    if (!ring)
        return false;
    for (int64_t index = queue->first; index < queue->end; index++)
        ring[index & (capacity - 1)] = tl_sample_queue_at(queue, index);
    free(queue->ring);
    queue->ring = ring;
    queue->capacity = capacity;
    return true;
}

struct tl_sample *tl_sample_queue_add(struct tl_sample_queue *queue, AVBufferRef *format, const uint8_t *data,
                                      size_t size)
{
    if (queue->end - queue->first == queue->capacity && !grow(queue))
        return NULL;
    struct tl_sample *sample = calloc(1, footprint(size));
    if (sample)
        sample->format = av_buffer_ref(format);
    if (!sample || !sample->format) {
        free(sample);
        return NULL;
    }
    sample->size = size;
    memcpy(sample->data, data, size);
    queue->ring[queue->end++ & (queue->capacity - 1)] = sample;
    queue->bytes += footprint(size);
    return sample;
}

struct tl_sample *tl_sample_queue_at(const struct tl_sample_queue *queue, int64_t index)
{
    return index >= queue->first && index < queue->end ? queue->ring[index & (queue->capacity - 1)] : NULL;
}

int64_t tl_sample_queue_find_sync(const struct tl_sample_queue *queue, int64_t floor, int64_t time_ns)
{
    int64_t found = queue->end;
    for (int64_t index = FFMAX(floor, queue->first); index < queue->end; index++) {
        const struct tl_sample *sample = tl_sample_queue_at(queue, index);
        if (sample->is_sync && (sample->pts_ns <= time_ns || found == queue->end))
            found = index;
        if (sample->dts_ns > time_ns && found < queue->end)
            break;
    }
    return found;
}

int64_t tl_sample_queue_drop_before(struct tl_sample_queue *queue, int64_t index)
{
    int64_t unsaved = 0;
    for (; queue->first < FFMIN(index, queue->end); queue->first++) {
        struct tl_sample *sample = tl_sample_queue_at(queue, queue->first);
        unsaved += !sample->is_saved;
        queue->bytes -= footprint(sample->size);
        av_buffer_unref(&sample->format);
        free(sample);
    }
    return unsaved;
}

void tl_sample_queue_free(struct tl_sample_queue *queue)
{
    tl_sample_queue_drop_before(queue, queue->end);
    free(queue->ring);
    *queue = (struct tl_sample_queue){0};
}
