// Estimates what a damaged or truncated file has lost. Even in an intact file the frames, packets and stated length may
// disagree, so a shortfall counts only together with a sign of damage.
#pragma once

#include <libavformat/avformat.h>

#include <tatolab/tatolab.h>

// What one reading of a file has met. Starts zeroed.
struct tl_damage {
    bool in_container;
    bool in_frames;
    int64_t lost; // frames

    int64_t frames;         // decoded
    int64_t packets;        // of video that is meant to be shown
    int64_t hidden_packets; // of video that an edit list cuts out
    double reached_s;       // the latest end of a packet, in any stream
};

void tl_damage_note_packet(struct tl_damage *damage, const AVPacket *packet, const AVStream *its_stream, bool is_video);
void tl_damage_note_frame(struct tl_damage *damage, const AVFrame *frame);

// At the end of the file: adds the frames that never turned up. After a break in the clock, lengths say nothing.
void tl_damage_finish(struct tl_damage *damage, const AVFormatContext *container, const AVStream *video,
                      bool clock_jumped);

static inline bool tl_damage_is_seen(const struct tl_damage *damage)
{
    return damage->in_container || damage->in_frames || damage->lost > 0;
}
