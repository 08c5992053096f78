#include "mp4/queue.h"

#include <stdlib.h>
#include <string.h>

#include <libavcodec/avcodec.h>

static size_t footprint(size_t size)
{
    return sizeof(struct tl_sample) + size + AV_INPUT_BUFFER_PADDING_SIZE;
}

static bool grow(struct tl_backlog *backlog)
{
    int64_t room = backlog->room ? 2 * backlog->room : 256;
    struct tl_sample **ring = calloc((size_t)room, sizeof(struct tl_sample *));
    if (!ring)
        return false;
    for (int64_t index = backlog->first; index < backlog->end; index++)
        ring[index & (room - 1)] = tl_backlog_at(backlog, index);
    free(backlog->ring);
    backlog->ring = ring;
    backlog->room = room;
    return true;
}

struct tl_sample *tl_backlog_add(struct tl_backlog *backlog, AVBufferRef *format, const uint8_t *data, size_t size)
{
    if (backlog->end - backlog->first == backlog->room && !grow(backlog))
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
    backlog->ring[backlog->end++ & (backlog->room - 1)] = sample;
    backlog->bytes += footprint(size);
    return sample;
}

struct tl_sample *tl_backlog_at(const struct tl_backlog *backlog, int64_t index)
{
    return index >= backlog->first && index < backlog->end ? backlog->ring[index & (backlog->room - 1)] : NULL;
}

int64_t tl_backlog_find_sync(const struct tl_backlog *backlog, int64_t floor, int64_t time_ns)
{
    int64_t found = backlog->end;
    for (int64_t index = FFMAX(floor, backlog->first); index < backlog->end; index++) {
        const struct tl_sample *sample = tl_backlog_at(backlog, index);
        if (sample->is_sync && (sample->pts_ns <= time_ns || found == backlog->end))
            found = index;
        if (sample->dts_ns > time_ns && found < backlog->end)
            break;
    }
    return found;
}

int64_t tl_backlog_drop_before(struct tl_backlog *backlog, int64_t index)
{
    int64_t unsaved = 0;
    for (; backlog->first < FFMIN(index, backlog->end); backlog->first++) {
        struct tl_sample *sample = tl_backlog_at(backlog, backlog->first);
        unsaved += !sample->is_saved;
        backlog->bytes -= footprint(sample->size);
        av_buffer_unref(&sample->format);
        free(sample);
    }
    return unsaved;
}

void tl_backlog_free(struct tl_backlog *backlog)
{
    tl_backlog_drop_before(backlog, backlog->end);
    free(backlog->ring);
    *backlog = (struct tl_backlog){0};
}
