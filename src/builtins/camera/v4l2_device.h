// Finding and opening V4L2 cameras, and choosing among their modes.
#pragma once

#include <limits.h>
#include <linux/videodev2.h>

#include "camera/camera.h"

// The kernel numbers its devices below this.
#define TL_V4L2_MAX_DEVICES 256

struct tl_v4l2_device {
    int fd; // does not block
    char path[PATH_MAX];
    char name[33];
};

// The later, the more its cause is worth telling when there is no camera.
enum tl_v4l2_status {
    TL_V4L2_CAMERA, // and it is open
    TL_V4L2_ABSENT,
    TL_V4L2_OTHER_KIND,
    TL_V4L2_RAW_SENSOR, // one of the many devices of an image processor
    TL_V4L2_UNUSABLE,   // perhaps a camera, but not for this user or in no known format
};

// Unless it is a camera, `err` has the bare cause and the next step.
enum tl_v4l2_status tl_v4l2_open_number(struct tl_v4l2_device *device, int number, struct tl_error *err);
// Opens `path`, or with NULL the first camera of the highest rank. `err` is a whole sentence.
int tl_v4l2_find(struct tl_v4l2_device *device, const char *path, struct tl_error *err);

// Retries on EINTR.
int tl_v4l2_ioctl(int fd, unsigned long request, void *argument);

struct tl_v4l2_mode {
    uint32_t fourcc;
    const char *format; // as in the config
    bool has_color;
    uint32_t width, height;
    struct v4l2_fract interval; // zeroed when the driver does not say
};

static inline double tl_v4l2_fps(struct v4l2_fract interval)
{
    return interval.numerator ? (double)interval.denominator / interval.numerator : 0;
}

// The mode that suits `config` best. False when the device has none in its `format`, or in any known one.
bool tl_v4l2_choose_mode(int fd, const struct tl_camera_config *config, struct tl_v4l2_mode *mode);

// The known formats that the device offers, such as "yuyv, mjpeg".
struct tl_v4l2_formats {
    char text[64];
    enum tl_v4l2_rank {
        TL_V4L2_NO_FORMAT,
        TL_V4L2_GREY,
        TL_V4L2_COLOR,
        TL_V4L2_WEBCAM
    } rank; // by the best of them
};
struct tl_v4l2_formats tl_v4l2_list_formats(int fd);
