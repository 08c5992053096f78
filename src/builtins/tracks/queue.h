// The latest packets of one track, in memory: a pre-roll, or what waits for a file or a server.
#pragma once

#include <libavutil/buffer.h>

#include "common/encoded_bag.h"

// What a container's header says of a track. Samples of two formats cannot share a file or a connection.
struct tl_track_format {
    enum tl_codec codec;
    int width, height, channels, sample_rate, pre_skip;
    size_t header_size;
    size_t fixed_size;     // the part of it before any PPS, which may change within a file
    bool has_changing_pps; // known only of H.265, for which a file has to say so
    uint8_t header[];      // Annex B parameter sets, an OpusHead or an AudioSpecificConfig
};

struct tl_sample {
    AVBufferRef *format; // of a tl_track_format, which samples share for as long as it stays the same
    int64_t pts_ns, dts_ns, duration_ns;
    int64_t arrival_ns;
    bool is_sync;
    bool is_saved; // it has been written somewhere
    size_t size;
    uint8_t data[]; // padded, as FFmpeg needs
};

static inline const struct tl_track_format *tl_sample_format(const struct tl_sample *sample)
{
    return (const struct tl_track_format *)sample->format->data;
}

static inline bool tl_sample_is_video(const struct tl_sample *sample)
{
    return !tl_codec_is_audio(tl_sample_format(sample)->codec);
}

// Samples are numbered from 0 as they come; those from `first` to before `end` are here. Starts zeroed.
struct tl_sample_queue {
    struct tl_sample **ring;
    int64_t capacity; // a power of two
    int64_t first, end;
    size_t bytes;
};

// Appends a sample whose times are for the caller to set. NULL when out of memory.
struct tl_sample *tl_sample_queue_add(struct tl_sample_queue *queue, AVBufferRef *format, const uint8_t *data,
                                      size_t size);

// NULL for a sample that has gone or is yet to come.
struct tl_sample *tl_sample_queue_at(const struct tl_sample_queue *queue, int64_t index);

// The last sync point at or before that time, else the first one, else `end`. None before `floor` counts.
int64_t tl_sample_queue_find_sync(const struct tl_sample_queue *queue, int64_t floor, int64_t time_ns);

// Frees the samples before `index`. Returns how many of them were never saved.
int64_t tl_sample_queue_drop_before(struct tl_sample_queue *queue, int64_t index);

void tl_sample_queue_free(struct tl_sample_queue *queue);
