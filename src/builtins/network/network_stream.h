// One connection to a network camera. Except for the DNS look-up, no call blocks past the stall timeout, or for long
// once the node is ending.
#pragma once

#include <stdatomic.h>

#include <libavformat/avformat.h>

#include "camera/camera.h"

// Starts zeroed, and does not move. One thread at a time.
struct tl_network_stream {
    struct tl_url url;
    AVFormatContext *container;
    AVStream *video;
    AVStream *audio;      // or NULL
    bool is_video_parsed; // so a frame comes out only when the next begins
    bool is_rtsp;
    bool has_stamps; // else FFmpeg makes some up
    bool has_b_frames;
    int64_t connected_ns;
    atomic_bool is_cancelled; // any thread may set this, to end a call

    struct tl_context *ctx;
    AVIOContext *http; // NULL for RTSP
    int64_t stall_ns;
    int64_t waited_ns; // since the last frame
    int64_t deadline_ns;
    bool has_stalled;
    bool is_closing;
};

// Close it after a failure too.
int tl_network_stream_open(struct tl_network_stream *stream, struct tl_context *ctx,
                           const struct tl_camera_config *config, struct tl_error *err);
void tl_network_stream_close(struct tl_network_stream *stream);

// The next packet of `video` or `audio`.
int tl_network_stream_read(struct tl_network_stream *stream, AVPacket *packet, struct tl_error *err);
