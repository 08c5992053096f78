#include "ffmpeg/encoded_tags.h"

#include <stdio.h>
#include <string.h>

#include <libavutil/pixdesc.h>

enum AVCodecID tl_av_codec_id(enum tl_codec codec)
{
    static const enum AVCodecID ids[] = {[TL_CODEC_H264] = AV_CODEC_ID_H264,
                                         [TL_CODEC_H265] = AV_CODEC_ID_HEVC,
                                         [TL_CODEC_OPUS] = AV_CODEC_ID_OPUS,
                                         [TL_CODEC_AAC] = AV_CODEC_ID_AAC};
    return ids[codec];
}

static const char *or_unknown(const char *name)
{
    return name ? name : "unknown";
}

struct tl_encoded_color tl_av_color_to_names(struct tl_av_color color)
{
    struct tl_encoded_color names = {0};
    if (color.matrix == AVCOL_SPC_UNSPECIFIED)
        return names;
    snprintf(names.primaries, sizeof names.primaries, "%s", or_unknown(av_color_primaries_name(color.primaries)));
    snprintf(names.transfer, sizeof names.transfer, "%s", or_unknown(av_color_transfer_name(color.transfer)));
    snprintf(names.matrix, sizeof names.matrix, "%s",
             color.matrix == AVCOL_SPC_RGB ? "identity" : or_unknown(av_color_space_name(color.matrix)));
    snprintf(names.range, sizeof names.range, "%s", color.range == AVCOL_RANGE_JPEG ? "full" : "limited");
    return names;
}

static int known_or(int value, int unspecified)
{
    return value >= 0 ? value : unspecified;
}

struct tl_av_color tl_av_color_from_names(const struct tl_encoded_color *names)
{
    int matrix = strcmp(names->matrix, "identity") == 0 ? AVCOL_SPC_RGB : av_color_space_from_name(names->matrix);
    return (struct tl_av_color){
        .primaries = known_or(av_color_primaries_from_name(names->primaries), AVCOL_PRI_UNSPECIFIED),
        .transfer = known_or(av_color_transfer_from_name(names->transfer), AVCOL_TRC_UNSPECIFIED),
        .matrix = known_or(matrix, AVCOL_SPC_UNSPECIFIED),
        .range = strcmp(names->range, "full") == 0      ? AVCOL_RANGE_JPEG
                 : strcmp(names->range, "limited") == 0 ? AVCOL_RANGE_MPEG
                                                        : AVCOL_RANGE_UNSPECIFIED,
    };
}
