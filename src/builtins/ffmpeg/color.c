#include "ffmpeg/color.h"

#include <stdbool.h>

#include <libavutil/pixdesc.h>

// These formats are plain ones that imply full range.
static enum AVPixelFormat without_implied_range(enum AVPixelFormat format)
{
    static const enum AVPixelFormat pairs[][2] = {
        {AV_PIX_FMT_YUVJ411P, AV_PIX_FMT_YUV411P}, {AV_PIX_FMT_YUVJ420P, AV_PIX_FMT_YUV420P},
        {AV_PIX_FMT_YUVJ422P, AV_PIX_FMT_YUV422P}, {AV_PIX_FMT_YUVJ440P, AV_PIX_FMT_YUV440P},
        {AV_PIX_FMT_YUVJ444P, AV_PIX_FMT_YUV444P},
    };
    for (size_t i = 0; i < FF_ARRAY_ELEMS(pairs); i++)
        if (pairs[i][0] == format)
            return pairs[i][1];
    return format;
}

static bool is_bt2020(enum AVColorSpace matrix)
{
    return matrix == AVCOL_SPC_BT2020_NCL || matrix == AVCOL_SPC_BT2020_CL;
}

static enum AVColorSpace guess_matrix(const AVFrame *frame)
{
    if (frame->color_primaries == AVCOL_PRI_BT2020)
        return AVCOL_SPC_BT2020_NCL;
    return frame->width >= 1280 || frame->height > 576 ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M;
}

void tl_color_guess(AVFrame *frame)
{
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    bool is_yuv = layout && layout->nb_components >= 3 && !(layout->flags & AV_PIX_FMT_FLAG_RGB);

    enum AVPixelFormat plain = without_implied_range(frame->format);
    if (plain != frame->format)
        frame->color_range = AVCOL_RANGE_JPEG;
    frame->format = plain;
    if (frame->color_range == AVCOL_RANGE_UNSPECIFIED)
        frame->color_range = is_yuv ? AVCOL_RANGE_MPEG : AVCOL_RANGE_JPEG;

    if (frame->colorspace == AVCOL_SPC_UNSPECIFIED || frame->colorspace == AVCOL_SPC_RESERVED ||
        frame->colorspace == AVCOL_SPC_RGB)
        frame->colorspace = is_yuv ? guess_matrix(frame) : AVCOL_SPC_RGB;
    if (frame->color_primaries == AVCOL_PRI_RESERVED0 || frame->color_primaries == AVCOL_PRI_RESERVED ||
        frame->color_primaries == AVCOL_PRI_UNSPECIFIED || !av_color_primaries_name(frame->color_primaries))
        frame->color_primaries = is_bt2020(frame->colorspace) ? AVCOL_PRI_BT2020 : AVCOL_PRI_BT709;
    if (frame->color_trc == AVCOL_TRC_RESERVED0 || frame->color_trc == AVCOL_TRC_RESERVED ||
        frame->color_trc == AVCOL_TRC_UNSPECIFIED || !av_color_transfer_name(frame->color_trc))
        frame->color_trc = is_yuv ? AVCOL_TRC_BT709 : AVCOL_TRC_IEC61966_2_1;
    if (frame->chroma_location == AVCHROMA_LOC_UNSPECIFIED)
        frame->chroma_location = frame->color_range == AVCOL_RANGE_JPEG ? AVCHROMA_LOC_CENTER : AVCHROMA_LOC_LEFT;
}
