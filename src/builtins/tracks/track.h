// One link's packets, made fit for a container: each decodable, with rising timestamps.
#pragma once

#include "tracks/queue.h"

// Stamps that lead the clock by more than this, from one packet to the next, have jumped.
#define TL_MAX_GAP_NS (3600 * TL_SECOND)

// Starts zeroed, but for `ctx`, `source` and `is_live`.
struct tl_track {
    struct tl_context *ctx;
    const char *source;
    bool is_live; // so a long gap in audio is left open, where a file needs it filled
    struct tl_sample_queue queue;
    bool is_video;
    bool is_refused; // its latest bag was of no use

    int64_t seen_ns;  // when the latest sample came; 0 before the first
    int64_t dts_ns;   // the latest sample's
    int64_t shift_ns; // added to the sender's stamps, to undo their jumps

    AVBufferRef *format;
    int64_t next_sequence;
    bool is_in_sync;   // every packet since the last sync point has come
    int64_t skipped;   // since the last report
    int64_t joined_ns; // the sync point at which it last regained sync
    int64_t step_ns;   // how long the latest sample lasts
    int64_t drift_ns;  // how far the audio's stamps are ahead of its samples, smoothed
    int64_t jumps, cuts, fills;
};

// Adds the packet to the queue, or counts it as lost.
int tl_track_add(struct tl_track *track, const struct tl_encoded *packet, struct tl_error *err);

// Logs what was skipped since the last report, if anything.
void tl_track_report(struct tl_track *track);

void tl_track_free(struct tl_track *track);
