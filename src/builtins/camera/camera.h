// camera/ has CameraSource, which drives one of two back ends through this interface: v4l2_camera.c, or that of
// network/. Both send their frames through camera_video.h.
#pragma once

#include "ffmpeg/url.h"

// The node's config. Text lives as long as the context.
struct tl_camera_config {
    const char *device_id; // NULL for the first camera
    const char *format;    // NULL for the best
    const char *transport;
    int max_width, max_height;
    double fps; // 0 for the camera's own
    int64_t stall_ns;
};

// Each is called from the matching hook. After a failure the camera must be reopened.
struct tl_camera_kind {
    // Borrows `config`. NULL on failure.
    void *(*open)(struct tl_context *ctx, const struct tl_camera_config *config, struct tl_error *err);
    // Arranges for `process` to be called.
    int (*start)(void *camera, struct tl_error *err);
    int (*process)(void *camera, struct tl_error *err);
    void (*close)(void *camera);
};

extern const struct tl_camera_kind tl_v4l2_camera, tl_network_camera;
extern const struct tl_url_kind tl_camera_urls;
