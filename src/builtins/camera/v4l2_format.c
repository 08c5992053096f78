#include "camera/v4l2_format.h"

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
    bool is_nv12 = format->pixelformat == V4L2_PIX_FMT_NV12;
    size_t row = ((size_t)format->width + 1) / 2 * (is_nv12 ? 2 : 4), stride = FFMAX(format->bytesperline, row);
    size_t rows = (size_t)format->height + (is_nv12 ? ((size_t)format->height + 1) / 2 : 0);
    if (rows == 0 || row == 0 || size < row || (size - row) / stride < rows - 1)
        return false;

    image->format = is_nv12 ? AV_PIX_FMT_NV12 : AV_PIX_FMT_YUYV422;
    image->width = (int)format->width;
    image->height = (int)format->height;
    image->data[0] = data;
    image->linesize[0] = (int)stride;
    if (is_nv12) {
        image->data[1] = data + stride * format->height;
        image->linesize[1] = (int)stride;
    }
    tag_color(format, image);
    // Without a buffer to count references on, swscale would copy the image first.
    image->buf[0] = av_buffer_create(data, size, keep_data, NULL, AV_BUFFER_FLAG_READONLY);
    return true;
}
