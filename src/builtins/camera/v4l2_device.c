#include "camera/v4l2_device.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

int tl_v4l2_ioctl(int fd, unsigned long request, void *argument)
{
    int result;
    do
        result = ioctl(fd, request, argument);
    while (result < 0 && errno == EINTR);
    return result;
}

static enum tl_v4l2_status explain_open(struct tl_error *err)
{
    if (errno == ENOENT || errno == ENODEV || errno == ENXIO) {
        tl_fail(err, "there is no such device. Plug it in, or pick one that `tatolab devices` lists");
        return TL_V4L2_ABSENT;
    }
    if (errno == EACCES || errno == EPERM)
        tl_fail(err, "this user has no permission. Run `sudo usermod -aG video $USER`, and log in again");
    else if (errno == EBUSY)
        tl_fail(err, "it is busy. Close the program, or stop the stream, that uses it");
    else
        tl_fail(err, "%s", strerror(errno));
    return TL_V4L2_UNUSABLE;
}

static enum tl_v4l2_status examine(struct tl_v4l2_device *device, bool is_named, struct tl_error *err)
{
    struct v4l2_capability about = {0};
    if (tl_v4l2_ioctl(device->fd, VIDIOC_QUERYCAP, &about) < 0) {
        tl_fail(err, "it is not a V4L2 device. Pick one that `tatolab devices` lists, or use FileSource for a file");
        return TL_V4L2_OTHER_KIND;
    }
    snprintf(device->name, sizeof device->name, "%.*s", (int)sizeof about.card, (const char *)about.card);

    // `capabilities` are those of all the camera's devices together. A USB camera has a second one, for metadata.
    uint32_t can = about.capabilities & V4L2_CAP_DEVICE_CAPS ? about.device_caps : about.capabilities;
    if (!(can & (V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_CAPTURE_MPLANE))) {
        tl_fail(err, "%s. Pick one that `tatolab devices` lists",
                can & V4L2_CAP_META_CAPTURE ? "it gives only metadata, not pictures" : "it does not capture video");
        return TL_V4L2_OTHER_KIND;
    }
    // Such a device streams only once `media-ctl` has set it up, which a user who names it may have done.
    if (can & V4L2_CAP_IO_MC && !is_named) {
        tl_fail(err, "it is a raw sensor, which needs libcamera. Serve that over RTSP or through v4l2loopback, or plug "
                     "in a USB camera");
        return TL_V4L2_RAW_SENSOR;
    }
    if (!(can & V4L2_CAP_VIDEO_CAPTURE) || !(can & V4L2_CAP_STREAMING))
        tl_fail(err, "its driver does not stream single-planar buffers. Serve it over RTSP, and give that URL");
    else if (!*tl_v4l2_list_formats(device->fd).text)
        tl_fail(err,
                "it offers no format that is known here, such as YUYV or MJPEG. Pick one that `tatolab devices` lists");
    else
        return TL_V4L2_CAMERA;
    return TL_V4L2_UNUSABLE;
}

static enum tl_v4l2_status open_path(struct tl_v4l2_device *device, const char *path, bool is_named,
                                     struct tl_error *err)
{
    snprintf(device->path, sizeof device->path, "%s", path);
    device->name[0] = '\0';
    device->fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (device->fd < 0)
        return explain_open(err);
    enum tl_v4l2_status status = examine(device, is_named, err);
    if (status != TL_V4L2_CAMERA) {
        close(device->fd);
        device->fd = -1;
    }
    return status;
}

enum tl_v4l2_status tl_v4l2_open_number(struct tl_v4l2_device *device, int number, struct tl_error *err)
{
    char path[32];
    snprintf(path, sizeof path, "/dev/video%d", number);
    return open_path(device, path, false, err);
}

int tl_v4l2_find(struct tl_v4l2_device *device, const char *path, struct tl_error *err)
{
    struct tl_error cause;
    if (path && open_path(device, path, true, &cause) != TL_V4L2_CAMERA)
        return tl_fail(err, "cannot use the camera %s: %s", path, cause.message);
    if (path)
        return 0;

    tl_fail(err, "no camera was found. Plug one in, set device_id to a network camera's URL, or use "
                 "TestPatternSource in place of CameraSource");
    enum tl_v4l2_status explained = TL_V4L2_OTHER_KIND;
    enum tl_v4l2_rank best_rank = TL_V4L2_NO_FORMAT;
    int best = 0;
    for (int number = 0; number < TL_V4L2_MAX_DEVICES; number++) {
        enum tl_v4l2_status status = tl_v4l2_open_number(device, number, &cause);
        if (status == TL_V4L2_CAMERA) {
            enum tl_v4l2_rank rank = tl_v4l2_list_formats(device->fd).rank;
            if (rank == TL_V4L2_WEBCAM)
                return 0;
            if (rank > best_rank) {
                best = number;
                best_rank = rank;
            }
            close(device->fd);
            device->fd = -1;
        } else if (status > explained) {
            tl_fail(err, "cannot use the camera %s: %s", device->path, cause.message);
            explained = status;
        }
    }
    return best_rank && tl_v4l2_open_number(device, best, &cause) == TL_V4L2_CAMERA ? 0 : -1;
}
