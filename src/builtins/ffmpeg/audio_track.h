// Decodes a stream's packets into blocks of audio, at its own rate and with its own channels. 16-bit audio stays `i16`,
// and any other becomes `f32`. One thread at a time.
#pragma once

#include <libavformat/avformat.h>

#include "common/audio_bag.h"

struct tl_audio_track;

// Keeps nothing of `stream`. Returns NULL on failure, with the bare cause in `err`.
struct tl_audio_track *tl_audio_track_open(const AVStream *stream, struct tl_error *err);
// Accepts NULL.
void tl_audio_track_close(struct tl_audio_track *track);

// Takes a packet, or NULL at the stream's end. Call tl_audio_track_next until it is false before feeding another.
void tl_audio_track_feed(struct tl_audio_track *track, const AVPacket *packet);
// The next block, valid until the next call. It is stamped by the stream's own clock, with the jitter taken out.
bool tl_audio_track_next(struct tl_audio_track *track, struct tl_audio *audio);
// The packets that could not be decoded since the last call.
uint64_t tl_audio_track_take_lost(struct tl_audio_track *track);

// For a live source: decodes the packet to `output`, and counts losses. `timestamp_ns` is its first sample's capture
// time.
void tl_audio_track_relay(struct tl_audio_track *track, struct tl_context *ctx, struct tl_output *output,
                          const AVPacket *packet, int64_t timestamp_ns);
