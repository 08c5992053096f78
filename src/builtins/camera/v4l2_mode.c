// USB has little bandwidth for raw frames, so the largest raw mode is often very slow. Modes are ranked: in colour,
// then within the size limits, then fast enough, then largest, and only then raw before compressed.
#include <math.h>
#include <string.h>

#include <libavutil/avstring.h>
#include <libavutil/common.h>

#include "camera/v4l2_device.h"
#include "camera/v4l2_format.h"

#define USUAL_FPS 30.0
#define SMOOTH_FPS 24.0
// 29.97 passes for 30.
#define NEAR 0.99
// Guards against a driver that enumerates for ever.
#define MAX_LIST 1024

static bool offers(int fd, uint32_t fourcc)
{
    struct v4l2_fmtdesc entry = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    for (; entry.index < MAX_LIST && tl_v4l2_ioctl(fd, VIDIOC_ENUM_FMT, &entry) == 0; entry.index++)
        if (entry.pixelformat == fourcc)
            return true;
    return false;
}

struct tl_v4l2_formats tl_v4l2_list_formats(int fd)
{
    struct tl_v4l2_formats list = {0};
    for (const struct tl_v4l2_format *format = tl_v4l2_known_formats; format->name; format++) {
        if (strstr(list.text, format->name) || !offers(fd, format->fourcc))
            continue;
        av_strlcatf(list.text, sizeof list.text, "%s%s", *list.text ? ", " : "", format->name);
        // Infrared and depth cameras have the others, and often come first.
        bool is_usual = av_match_name(format->name, "yuyv,nv12,mjpeg");
        enum tl_v4l2_rank rank = TL_V4L2_WEBCAM;
        if (!is_usual)
            rank = tl_v4l2_has_color(format) ? TL_V4L2_COLOR : TL_V4L2_GREY;
        if (rank > list.rank)
            list.rank = rank;
    }
    return list;
}

// The slowest that reaches `fps`, else the fastest.
static struct v4l2_fract choose_interval(int fd, const struct tl_v4l2_mode *mode, double fps)
{
    struct v4l2_fract best = {0};
    struct v4l2_frmivalenum entry = {.pixel_format = mode->fourcc, .width = mode->width, .height = mode->height};
    for (; entry.index < MAX_LIST && tl_v4l2_ioctl(fd, VIDIOC_ENUM_FRAMEINTERVALS, &entry) == 0; entry.index++) {
        if (entry.type != V4L2_FRMIVAL_TYPE_DISCRETE)
            return tl_v4l2_fps(entry.stepwise.min) < fps ? entry.stepwise.min
                                                         : (struct v4l2_fract){1000, (uint32_t)lround(fps * 1000)};
        double offered = tl_v4l2_fps(entry.discrete), so_far = tl_v4l2_fps(best);
        if (so_far < fps * NEAR ? offered > so_far : offered >= fps * NEAR && offered < so_far)
            best = entry.discrete;
    }
    return best;
}

static bool fits(const struct tl_v4l2_mode *mode, const struct tl_camera_config *config)
{
    return mode->width <= (uint32_t)config->max_width && mode->height <= (uint32_t)config->max_height;
}

static double useful_fps(const struct tl_v4l2_mode *mode, const struct tl_camera_config *config)
{
    double enough = (config->fps > 0 ? config->fps : SMOOTH_FPS) * NEAR;
    return mode->interval.numerator ? fmin(tl_v4l2_fps(mode->interval), enough) : enough;
}

static bool is_better(const struct tl_v4l2_mode *mode, const struct tl_v4l2_mode *other,
                      const struct tl_camera_config *config)
{
    if (mode->has_color != other->has_color)
        return mode->has_color;
    if (fits(mode, config) != fits(other, config))
        return fits(mode, config);
    if (useful_fps(mode, config) != useful_fps(other, config))
        return useful_fps(mode, config) > useful_fps(other, config);
    uint64_t area = (uint64_t)mode->width * mode->height, other_area = (uint64_t)other->width * other->height;
    return fits(mode, config) ? area > other_area : area < other_area;
}

static void consider(int fd, const struct tl_camera_config *config, struct tl_v4l2_mode mode, struct tl_v4l2_mode *best)
{
    mode.interval = choose_interval(fd, &mode, config->fps > 0 ? config->fps : USUAL_FPS);
    if (!best->fourcc || is_better(&mode, best, config))
        *best = mode;
}

static uint32_t step_down(uint32_t wanted, uint32_t least, uint32_t most, uint32_t step)
{
    uint32_t size = FFMAX(FFMIN(wanted, most), least);
    return step ? size - (size - least) % step : size;
}

static void consider_sizes(int fd, const struct tl_camera_config *config, const struct tl_v4l2_format *format,
                           struct tl_v4l2_mode *best)
{
    struct tl_v4l2_mode mode = {format->fourcc, format->name, tl_v4l2_has_color(format), (uint32_t)config->max_width,
                                (uint32_t)config->max_height};
    struct v4l2_frmsizeenum entry = {.pixel_format = format->fourcc};
    for (; entry.index < MAX_LIST && tl_v4l2_ioctl(fd, VIDIOC_ENUM_FRAMESIZES, &entry) == 0; entry.index++) {
        const struct v4l2_frmsize_stepwise *range = &entry.stepwise;
        if (entry.type == V4L2_FRMSIZE_TYPE_DISCRETE) {
            mode.width = entry.discrete.width;
            mode.height = entry.discrete.height;
        } else {
            mode.width = step_down(mode.width, range->min_width, range->max_width, range->step_width);
            mode.height = step_down(mode.height, range->min_height, range->max_height, range->step_height);
        }
        consider(fd, config, mode, best);
    }
    // A driver that lists no sizes picks the nearest to what it is asked for.
    if (entry.index == 0)
        consider(fd, config, mode, best);
}

bool tl_v4l2_choose_mode(int fd, const struct tl_camera_config *config, struct tl_v4l2_mode *mode)
{
    *mode = (struct tl_v4l2_mode){0};
    for (const struct tl_v4l2_format *format = tl_v4l2_known_formats; format->name; format++)
        if ((!config->format || strcmp(config->format, format->name) == 0) && offers(fd, format->fourcc))
            consider_sizes(fd, config, format, mode);
    return mode->fourcc != 0;
}
