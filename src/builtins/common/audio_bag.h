// A block of audio, and the bag that carries it.
#pragma once

#include <tatolab/tatolab.h>

#define TL_AUDIO_MIN_RATE 1000
#define TL_AUDIO_MAX_RATE 768000
#define TL_AUDIO_MAX_CHANNELS 64

enum tl_sample_type {
    TL_F32,
    TL_I16,
};

struct tl_audio_format {
    enum tl_sample_type type;
    int rate;
    int channels;
};

struct tl_audio {
    struct tl_audio_format format;
    const void *samples;  // interleaved and borrowed; may be unaligned
    int count;            // per channel
    int64_t timestamp_ns; // of the first sample
};

static inline bool tl_audio_same_format(struct tl_audio_format a, struct tl_audio_format b)
{
    return a.type == b.type && a.rate == b.rate && a.channels == b.channels;
}

// The bytes that one sample of every channel takes.
static inline size_t tl_audio_stride(struct tl_audio_format format)
{
    return (size_t)format.channels * (format.type == TL_F32 ? 4 : 2);
}

static inline int64_t tl_samples_to_ns(int64_t count, int rate)
{
    return count / rate * TL_SECOND + count % rate * TL_SECOND / rate;
}

static inline int64_t tl_audio_duration_ns(const struct tl_audio *audio)
{
    return tl_samples_to_ns(audio->count, audio->format.rate);
}

// How far a block's timestamp may be off, after a block of that length, before it means a gap.
static inline int64_t tl_audio_gap_tolerance_ns(int64_t duration_ns)
{
    const int64_t least_ns = TL_MILLISECOND, most_ns = 25 * TL_MILLISECOND, half_ns = duration_ns / 2;
    return half_ns < least_ns ? least_ns : half_ns > most_ns ? most_ns : half_ns;
}

// Empties `bag` and packs the block, with `extra` more pairs to follow.
void tl_audio_bag_start(struct tl_bag *bag, const struct tl_audio *audio, size_t extra);

// `audio` borrows from `bag`. Its timestamp is TL_NO_TIME when the bag states none. Fails when the bag is not audio.
int tl_audio_bag_parse(const struct tl_bag *bag, struct tl_audio *audio, struct tl_error *err);

// Smooths a source's timestamps, whose jitter readers would take for gaps. Counting samples alone would drift, so this
// counts and slews towards the source's stamps. Starts zeroed; zeroing it marks a gap.
struct tl_audio_clock {
    bool is_running;
    int64_t next_ns;
};

// Replaces the block's timestamp, which may be TL_NO_TIME. One that is off by more than `tolerance_ns` marks a gap, and
// is kept.
void tl_audio_clock_stamp(struct tl_audio_clock *clock, struct tl_audio *audio, int64_t tolerance_ns);
