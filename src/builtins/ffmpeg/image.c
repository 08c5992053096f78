#include "ffmpeg/image.h"

static const enum AVPixelFormat formats[] = {
    [TL_FORMAT_RGBA] = AV_PIX_FMT_RGBA,       [TL_FORMAT_RGB] = AV_PIX_FMT_RGB24,
    [TL_FORMAT_BGR] = AV_PIX_FMT_BGR24,       [TL_FORMAT_GRAY] = AV_PIX_FMT_GRAY8,
    [TL_FORMAT_GRAY16] = AV_PIX_FMT_GRAY16LE, [TL_FORMAT_FLOAT32] = AV_PIX_FMT_GRAYF32LE,
    [TL_FORMAT_NV12] = AV_PIX_FMT_NV12,       [TL_FORMAT_I420] = AV_PIX_FMT_YUV420P,
};

static bool describe_colour(const AVFrame *frame, struct tl_layout *layout)
{
    if (layout->format != TL_FORMAT_NV12 && layout->format != TL_FORMAT_I420)
        return layout->format < TL_FORMAT_GRAY || frame->color_range == AVCOL_RANGE_JPEG; // RGB has no other range
    enum AVColorSpace matrix = frame->colorspace;
    layout->matrix = matrix == AVCOL_SPC_BT709        ? TL_MATRIX_BT709
                     : matrix == AVCOL_SPC_BT2020_NCL ? TL_MATRIX_BT2020
                                                      : TL_MATRIX_BT601;
    layout->is_full_range = frame->color_range == AVCOL_RANGE_JPEG;
    layout->is_chroma_centered = frame->chroma_location == AVCHROMA_LOC_CENTER;
    return (layout->matrix != TL_MATRIX_BT601 || matrix == AVCOL_SPC_BT470BG || matrix == AVCOL_SPC_SMPTE170M) &&
           (frame->chroma_location == AVCHROMA_LOC_LEFT || layout->is_chroma_centered);
}

bool tl_av_image(const AVFrame *frame, struct tl_image *image)
{
    size_t format = 0;
    while (format < FF_ARRAY_ELEMS(formats) && formats[format] != frame->format)
        format++;
    *image = (struct tl_image){{(enum tl_format)format, (uint32_t)frame->width, (uint32_t)frame->height}};
    bool is_top_down = true;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(image->planes); i++) {
        image->planes[i] = frame->data[i];
        image->strides[i] = (size_t)frame->linesize[i];
        is_top_down &= frame->linesize[i] >= 0;
    }
    return format < FF_ARRAY_ELEMS(formats) && is_top_down && describe_colour(frame, &image->layout);
}
