// Turns one link's audio into another format, and queues it with the right timestamps. It holds one run at a time:
// audio with no gap in it, in one format. One thread at a time.
#pragma once

#include "common/audio_bag.h"

struct tl_resampler;

// With 0 channels, each run keeps its own. NULL on failure.
struct tl_resampler *tl_resampler_new(struct tl_audio_format target, struct tl_error *err);
// Accepts NULL.
void tl_resampler_free(struct tl_resampler *resampler);

// Whether there is a run and `audio`, which is from `bag`, is not its next block: bags were dropped, the format has
// changed, or the timestamp is off. `bag` may be NULL.
bool tl_resampler_breaks(const struct tl_resampler *resampler, const struct tl_audio *audio, const struct tl_bag *bag);
// Where the run's input ends. TL_NO_TIME with no run.
int64_t tl_resampler_end_ns(const struct tl_resampler *resampler);

// Adds the run's next block, or starts a run. A block with no timestamp follows the last, or else is at `fallback_ns`.
int tl_resampler_push(struct tl_resampler *resampler, const struct tl_audio *audio, int64_t fallback_ns,
                      struct tl_error *err);
// Ends the run, which queues the few samples that the filter held back. The next push discards what is still queued.
void tl_resampler_end_run(struct tl_resampler *resampler);

// All that is queued, valid until the next push or end.
struct tl_audio tl_resampler_queued(const struct tl_resampler *resampler);
// Takes samples off the front of the queue, at most as many as it has.
void tl_resampler_consume(struct tl_resampler *resampler, int count);

// Makes the coming second of the run longer by that fraction. Timestamps do not allow for it.
void tl_resampler_stretch(struct tl_resampler *resampler, double fraction);
