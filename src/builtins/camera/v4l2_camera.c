// Capture from a V4L2 device. Raw frames are converted straight from the driver's buffers.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "camera/camera_video.h"
#include "camera/v4l2_device.h"
#include "camera/v4l2_format.h"

#define BUFFERS 4
// A larger jump in sequence numbers is a restart.
#define MAX_GAP (UINT32_C(1) << 24)
#define OLDEST_STAMP_NS (3600 * TL_SECOND)

struct mapping {
    uint8_t *data;
    size_t size;
};

struct camera {
    struct tl_context *ctx;
    const struct tl_camera_config *config;
    struct tl_v4l2_device device;
    struct tl_v4l2_mode mode;
    struct v4l2_pix_format format;
    struct mapping buffers[VIDEO_MAX_FRAME];
    uint32_t buffer_count;

    struct tl_camera_video *video;
    AVFrame *image;
    AVPacket *packet;

    uint32_t last_sequence;
    int64_t last_stamp_ns; // 0 until the first buffer
    int64_t last_step_ns;
    bool counts_by_one; // its sequence numbers have been seen to
    int64_t deadline_ns;
};

// From errno.
static int explain(const struct camera *self, const char *action, struct tl_error *err)
{
    const char *path = self->device.path;
    if (errno == ENODEV || errno == ENXIO)
        return tl_fail(err, "the camera %s was unplugged. Plug it in again", path);
    if (errno == EBUSY)
        return tl_fail(err, "the camera %s is busy. Close the program, or stop the stream, that uses it", path);
    if (errno == ENOSPC)
        return tl_fail(err, "USB has no bandwidth left for the camera %s. Set format to mjpeg, or lower max_width",
                       path);
    return tl_fail_errno(err, "cannot %s the camera %s", action, path);
}

static int set_mode(struct camera *self, struct tl_error *err)
{
    struct tl_v4l2_mode *mode = &self->mode;
    int fd = self->device.fd;
    if (!tl_v4l2_choose_mode(fd, self->config, mode))
        return tl_fail(err, "the camera %s does not offer %s. Set format to one that it has: %s", self->device.path,
                       self->config->format ? self->config->format : "a known format", tl_v4l2_list_formats(fd).text);

    struct v4l2_format format = {
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE,
        .fmt.pix = {mode->width, mode->height, mode->fourcc, V4L2_FIELD_NONE, .priv = V4L2_PIX_FMT_PRIV_MAGIC},
    };
    if (tl_v4l2_ioctl(fd, VIDIOC_S_FMT, &format) < 0)
        return explain(self, "set the format of", err);
    self->format = format.fmt.pix;
    if (self->format.pixelformat != mode->fourcc)
        return tl_fail(err, "the camera %s lists %s, but refuses it. Set format to another", self->device.path,
                       mode->format);

    // Not every driver lets the rate be set. One that does answers with the rate that it took.
    struct v4l2_streamparm rate = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .parm.capture.timeperframe = mode->interval};
    if (mode->interval.numerator && tl_v4l2_ioctl(fd, VIDIOC_S_PARM, &rate) == 0)
        mode->interval = rate.parm.capture.timeperframe;
    return 0;
}

// swscale reads a little past a row's end, and a frame may end with its buffer. So a page of zeros follows each.
static size_t with_padding(size_t size)
{
    return size + (size_t)getpagesize();
}

static int map_buffer(struct camera *self, const struct v4l2_buffer *buffer)
{
    void *data = mmap(NULL, with_padding(buffer->length), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return -1;
    self->buffers[self->buffer_count++] = (struct mapping){data, buffer->length};
    data = mmap(data, buffer->length, PROT_READ, MAP_SHARED | MAP_FIXED, self->device.fd, buffer->m.offset);
    return data == MAP_FAILED ? -1 : 0;
}

static int map_buffers(struct camera *self, struct tl_error *err)
{
    int fd = self->device.fd;
    struct v4l2_requestbuffers request = {BUFFERS, V4L2_BUF_TYPE_VIDEO_CAPTURE, V4L2_MEMORY_MMAP};
    if (tl_v4l2_ioctl(fd, VIDIOC_REQBUFS, &request) < 0)
        return explain(self, "get buffers from", err);

    while (self->buffer_count < FFMIN(request.count, VIDEO_MAX_FRAME)) {
        struct v4l2_buffer buffer = {.index = self->buffer_count, .type = request.type, .memory = request.memory};
        if (tl_v4l2_ioctl(fd, VIDIOC_QUERYBUF, &buffer) < 0)
            return explain(self, "find a buffer of", err);
        if (map_buffer(self, &buffer) < 0)
            return explain(self, "map a buffer of", err);
        if (tl_v4l2_ioctl(fd, VIDIOC_QBUF, &buffer) < 0)
            return explain(self, "give a buffer to", err);
    }
    return 0;
}

static bool is_jpeg(const struct camera *self)
{
    return strcmp(self->mode.format, "mjpeg") == 0;
}

static int open_video(struct camera *self, struct tl_error *err)
{
    AVCodecParameters *jpeg = avcodec_parameters_alloc();
    self->image = av_frame_alloc();
    self->packet = av_packet_alloc();
    if (jpeg && self->image && self->packet) {
        jpeg->codec_type = AVMEDIA_TYPE_VIDEO;
        jpeg->codec_id = AV_CODEC_ID_MJPEG;
        self->video = tl_camera_video_open(self->ctx, self->config, is_jpeg(self) ? jpeg : NULL, err);
    } else {
        tl_fail(err, "out of memory");
    }
    avcodec_parameters_free(&jpeg);
    return self->video ? 0 : tl_fail(err, "cannot use the camera %s: %s", self->device.path, err->message);
}

static void close_camera(void *camera)
{
    struct camera *self = camera;
    tl_camera_video_close(self->video);
    av_frame_free(&self->image);
    av_packet_free(&self->packet);
    for (uint32_t i = 0; i < self->buffer_count; i++)
        munmap(self->buffers[i].data, with_padding(self->buffers[i].size));
    if (self->device.fd >= 0)
        close(self->device.fd); // which stops the stream
    free(self);
}

static void *open_camera(struct tl_context *ctx, const struct tl_camera_config *config, struct tl_error *err)
{
    struct camera *self = calloc(1, sizeof *self);
    if (!self) {
        tl_fail(err, "cannot open a camera: out of memory");
        return NULL;
    }
    self->ctx = ctx;
    self->config = config;
    if (tl_v4l2_find(&self->device, config->device_id, err) == 0 && set_mode(self, err) == 0 &&
        map_buffers(self, err) == 0 && open_video(self, err) == 0)
        return self;
    close_camera(self);
    return NULL;
}

static void expect_image(struct camera *self)
{
    double fps = tl_v4l2_fps(self->mode.interval);
    self->deadline_ns = tl_now_ns() + self->config->stall_ns + (fps > 0 ? (int64_t)((double)TL_SECOND / fps) : 0);
    tl_call_at(self->ctx, self->deadline_ns);
}

static int start(void *camera, struct tl_error *err)
{
    struct camera *self = camera;
    int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    if (tl_v4l2_ioctl(self->device.fd, VIDIOC_STREAMON, &type) < 0)
        return explain(self, "start", err);

    char rate[32] = "";
    if (self->mode.interval.numerator)
        snprintf(rate, sizeof rate, " at %.4g fps", tl_v4l2_fps(self->mode.interval));
    tl_log(self->ctx, TL_INFO, "capturing %s (%s): %ux%u %s%s", self->device.path, self->device.name,
           self->format.width, self->format.height, self->mode.format, rate);
    tl_watch_fd(self->ctx, self->device.fd);
    expect_image(self);
    return 0;
}

// The driver's timestamp if it is monotonic and plausible, else 0.
static int64_t stamp_of(const struct camera *self, const struct v4l2_buffer *buffer)
{
    int64_t now = tl_now_ns(),
            stamp = buffer->timestamp.tv_sec * TL_SECOND + buffer->timestamp.tv_usec * TL_MICROSECOND;
    bool is_monotonic = (buffer->flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) == V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    bool is_plausible = stamp > self->last_stamp_ns && stamp > now - OLDEST_STAMP_NS && stamp < now + TL_SECOND;
    return is_monotonic && is_plausible ? stamp : 0;
}

// False when the buffer holds no whole frame.
static bool send_image(struct camera *self, uint8_t *data, size_t size)
{
    if (is_jpeg(self)) {
        // The decoder makes its own padded copy of a packet that has no buffer.
        self->packet->data = data;
        self->packet->size = (int)size;
        self->packet->pts = self->last_stamp_ns;
        tl_camera_video_decode(self->video, self->packet);
        return true;
    }
    if (!tl_v4l2_image(&self->format, data, size, self->image))
        return false;
    self->image->pts = self->last_stamp_ns;
    tl_camera_video_send(self->video, self->image);
    av_frame_unref(self->image);
    return true;
}

// On older kernels some cameras count each frame twice. So a gap has to show in the timestamps too. A camera that has
// never counted by one may also have slowed down in the dark, and is judged by its last step.
static uint32_t count_dropped(struct camera *self, uint32_t gap, int64_t step_ns, bool is_stamped)
{
    if (!is_stamped && self->counts_by_one) // arrival times show a gap a few buffers before it
        return gap < MAX_GAP ? gap : 0;
    double fps = tl_v4l2_fps(self->mode.interval), usual_ns = fps > 0 ? TL_SECOND / fps : 0;
    if (!self->counts_by_one || usual_ns == 0)
        usual_ns = self->last_step_ns ? fmax(usual_ns, (double)self->last_step_ns) : gap == 1 ? 0 : usual_ns;
    self->counts_by_one |= gap == 0;
    self->last_step_ns = step_ns;
    return usual_ns > 0 && gap < MAX_GAP ? (uint32_t)av_clipd(round((double)step_ns / usual_ns) - 1, 0, gap) : 0;
}

static void take(struct camera *self, const struct v4l2_buffer *buffer)
{
    int64_t own_ns = stamp_of(self, buffer), stamp_ns = own_ns ? own_ns : FFMAX(tl_now_ns(), self->last_stamp_ns + 1);
    if (self->last_stamp_ns)
        tl_camera_video_lose(
            self->video,
            count_dropped(self, buffer->sequence - self->last_sequence - 1, stamp_ns - self->last_stamp_ns, own_ns),
            "the driver dropped them, as USB or this node was too slow");
    self->last_sequence = buffer->sequence;
    self->last_stamp_ns = stamp_ns;

    const struct mapping *mapping = &self->buffers[buffer->index];
    size_t size = FFMIN(buffer->bytesused, mapping->size);
    if (buffer->flags & V4L2_BUF_FLAG_ERROR || size == 0 ||
        (tl_camera_video_is_read(self->video) && !send_image(self, mapping->data, size)))
        tl_camera_video_lose_damaged(self->video);
}

static int process(void *camera, struct tl_error *err)
{
    struct camera *self = camera;
    struct v4l2_buffer buffer = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_MMAP};
    if (tl_v4l2_ioctl(self->device.fd, VIDIOC_DQBUF, &buffer) < 0) {
        if (errno != EAGAIN)
            return explain(self, "read from", err);
        if (tl_now_ns() < self->deadline_ns)
            return 0;
        return tl_fail(err, "the camera %s sent no picture for %g s. If that goes on, unplug it and plug it in again",
                       self->device.path, (double)self->config->stall_ns / (double)TL_SECOND);
    }
    if (buffer.index < self->buffer_count)
        take(self, &buffer);
    expect_image(self);
    return tl_v4l2_ioctl(self->device.fd, VIDIOC_QBUF, &buffer) < 0 ? explain(self, "give a buffer to", err) : 0;
}

const struct tl_camera_kind tl_v4l2_camera = {open_camera, start, process, close_camera};
