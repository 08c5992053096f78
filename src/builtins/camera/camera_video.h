// A camera's `video` output: decodes, limits to `fps`, scales and sends. A frame that fails counts as lost.
#pragma once

#include <stdatomic.h>

#include <libavcodec/avcodec.h>

#include "camera/camera.h"

// One thread at a time, unless a function says otherwise.
struct tl_camera_video;

// `coded` describes the packets to come, and is NULL when frames come instead. NULL on failure.
struct tl_camera_video *tl_camera_video_open(struct tl_context *ctx, const struct tl_camera_config *config,
                                             const AVCodecParameters *coded, struct tl_error *err);
// Accepts NULL.
void tl_camera_video_close(struct tl_camera_video *video);

// Any thread.
bool tl_camera_video_is_read(const struct tl_camera_video *video);

// In both, `pts` is the bag's timestamp. A packet with AV_PKT_FLAG_DISCARD is decoded only for those that follow it.
void tl_camera_video_send(struct tl_camera_video *video, AVFrame *image);
void tl_camera_video_decode(struct tl_camera_video *video, const AVPacket *packet);

// The next packet does not follow the last one.
void tl_camera_video_flush(struct tl_camera_video *video);

// Counts frames as lost, and logs the cause the 1st, 10th, 100th time and so on. Any thread.
void tl_camera_video_lose(struct tl_camera_video *video, uint64_t count, const char *cause);
// Counts a damaged frame, unless it is among the very first. Any thread.
void tl_camera_video_lose_damaged(struct tl_camera_video *video);
// As tl_camera_video_lose, for another `unit`. `losses` counts the calls.
void tl_camera_lose(struct tl_context *ctx, atomic_uint_fast64_t *losses, uint64_t count, const char *unit,
                    const char *cause);
