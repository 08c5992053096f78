#include "camera/v4l2_format.h"

#include <libavutil/imgutils.h>

const struct tl_v4l2_format tl_v4l2_known_formats[] = {
    {V4L2_PIX_FMT_YUYV, "yuyv", AV_PIX_FMT_YUYV422}, {V4L2_PIX_FMT_NV12, "nv12", AV_PIX_FMT_NV12},
    {V4L2_PIX_FMT_UYVY, "uyvy", AV_PIX_FMT_UYVY422}, {V4L2_PIX_FMT_YUV420, "yu12", AV_PIX_FMT_YUV420P},
    {V4L2_PIX_FMT_RGB24, "rgb24", AV_PIX_FMT_RGB24}, {V4L2_PIX_FMT_MJPEG, "mjpeg", AV_PIX_FMT_NONE},
    {V4L2_PIX_FMT_JPEG, "mjpeg", AV_PIX_FMT_NONE},   {V4L2_PIX_FMT_Y16, "y16", AV_PIX_FMT_GRAY16LE},
    {V4L2_PIX_FMT_GREY, "grey", AV_PIX_FMT_GRAY8},   {0},
};

// Where a driver says "default", the value follows from its colour space. A camera that names none is sRGB.
static void tag_color(const struct v4l2_pix_format *format, AVFrame *image)
{
    bool is_extended = format->priv == V4L2_PIX_FMT_PRIV_MAGIC;
    uint32_t space = format->colorspace;
    uint32_t matrix = is_extended && format->ycbcr_enc ? format->ycbcr_enc : V4L2_MAP_YCBCR_ENC_DEFAULT(space);
    uint32_t range = is_extended && format->quantization ? format->quantization
                                                         : V4L2_MAP_QUANTIZATION_DEFAULT(false, space, matrix);

    image->color_range = range == V4L2_QUANTIZATION_FULL_RANGE ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    if (matrix == V4L2_YCBCR_ENC_709 || matrix == V4L2_YCBCR_ENC_XV709)
        image->colorspace = AVCOL_SPC_BT709;
    else if (matrix == V4L2_YCBCR_ENC_BT2020 || matrix == V4L2_YCBCR_ENC_BT2020_CONST_LUM)
        image->colorspace = AVCOL_SPC_BT2020_NCL;
    else
        image->colorspace = matrix == V4L2_YCBCR_ENC_SMPTE240M ? AVCOL_SPC_SMPTE240M : AVCOL_SPC_SMPTE170M;

    uint32_t transfer = is_extended && format->xfer_func ? format->xfer_func : V4L2_MAP_XFER_FUNC_DEFAULT(space);
    image->color_trc = transfer == V4L2_XFER_FUNC_SRGB ? AVCOL_TRC_IEC61966_2_1 : AVCOL_TRC_BT709;
}

static void keep_data(void *opaque, uint8_t *data)
{
    (void)opaque, (void)data;
}

bool tl_v4l2_image(const struct v4l2_pix_format *format, uint8_t *data, size_t size, AVFrame *image)
{
    const struct tl_v4l2_format *known = tl_v4l2_known_formats;
    while (known->fourcc != format->pixelformat)
        known++;
    int rows[4];
    if (av_image_check_size(format->width, format->height, 0, NULL) < 0 ||
        av_image_fill_linesizes(rows, known->pixels, (int)format->width) < 0)
        return false;

    // The planes follow each other, and a narrower one has a stride in proportion. The last row needs no padding.
    size_t first_stride = FFMAX(format->bytesperline, (size_t)rows[0]), offset = 0;
    for (int plane = 0; rows[plane]; plane++) {
        size_t row = (size_t)rows[plane], height = plane ? (format->height + 1) / 2 : format->height;
        size_t stride = FFMAX(plane && known->pixels == AV_PIX_FMT_YUV420P ? first_stride / 2 : first_stride, row);
        if (offset + stride * (height - 1) + row > size)
            return false;
        image->data[plane] = data + offset;
        image->linesize[plane] = (int)stride;
        offset += stride * height;
    }
    image->format = known->pixels;
    image->width = (int)format->width;
    image->height = (int)format->height;
    // Drivers call grey limited by default, but it is a sensor's reading or a depth, and uses the whole range.
    if (tl_v4l2_has_color(known) && known->pixels != AV_PIX_FMT_RGB24)
        tag_color(format, image);
    // Without a buffer to count references on, swscale would copy the image first.
    image->buf[0] = av_buffer_create(data, size, keep_data, NULL, AV_BUFFER_FLAG_READONLY);
    return true;
}
