// tracks/ has what Mp4Sink and StreamSink share. This file reads the input `tracks`, track.c repairs each link's timing
// and fills its queue, and format.c describes the samples to FFmpeg's muxers.
#pragma once

#include "tracks/track.h"

#define TL_MAX_TRACKS 16
#define TL_TRACKS_PORT                                                                                                 \
    {                                                                                                                  \
        .name = "tracks", .capacity = 256, .help = "H.264, H.265, AAC or Opus. Each link is a track"                   \
    }

// One thread at a time.
struct tl_tracks {
    struct tl_context *ctx;
    struct tl_input *input;
    struct tl_bag bag;
    struct tl_track items[TL_MAX_TRACKS]; // in the order of their first bags
    int count;
    bool is_live; // for each track
};

#define TL_EACH_TRACK(track, tracks)                                                                                   \
    for (__typeof__ (&(tracks)->items[0])(track) = (tracks)->items; (track) < (tracks)->items + (tracks)->count;       \
         (track)++)

// `tracks` starts zeroed.
int tl_tracks_open(struct tl_tracks *tracks, struct tl_context *ctx, struct tl_error *err);
void tl_tracks_close(struct tl_tracks *tracks);

// Takes one bag, if there is one. A bad bag fails only this call.
int tl_tracks_read(struct tl_tracks *tracks, struct tl_error *err);

// The track with the latest packet, or NULL.
const struct tl_track *tl_tracks_latest(const struct tl_tracks *tracks);

// The links that have sent nothing to start from, and may yet.
size_t tl_tracks_missing(const struct tl_tracks *tracks);

// Video first, then by name, so that the order does not depend on arrival.
bool tl_track_comes_before(const struct tl_track *a, const struct tl_track *b);
