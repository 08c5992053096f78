// Stamps a network camera's video and audio on one timeline, and finds what is missing from them.
#pragma once

#include "network/live_clock.h"
#include "network/receiver.h"

// Starts zeroed, but for `ctx` and `stream`. One thread at a time.
struct tl_camera_clocks {
    struct tl_context *ctx;
    const struct tl_network_stream *stream;
    struct tl_live_clock video, audio;
    struct tl_audio_gaps audio_gaps;
    uint64_t alarms;
    int synced[2]; // packets since each track's first RTCP report

    int64_t skew_ns; // of the audio's time by the video's clock, from that by its own
    bool has_skew;
    int unexplained_for; // frames since RTP packets were lost with no gap to show for it; 0 for none
};

// Before the first packet is stamped.
void tl_camera_clocks_preview(struct tl_camera_clocks *self, struct tl_receiver *receiver);

// Puts the packet's `pts` and `dts` on our clock. Returns how many frames are newly known to be missing.
uint64_t tl_camera_clocks_stamp_video(struct tl_camera_clocks *self, const struct tl_received *arrival);
// The same, with only a `pts`, which may be TL_NO_TIME. Counts in packets.
uint64_t tl_camera_clocks_stamp_audio(struct tl_camera_clocks *self, const struct tl_received *arrival);

// After stamping a frame: whether RTP packets were lost that no gap accounts for, and so part of a frame.
bool tl_camera_clocks_take_damage(struct tl_camera_clocks *self);
