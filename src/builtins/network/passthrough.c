#include "network/passthrough.h"

#include <stdlib.h>
#include <string.h>

#include <libavcodec/bsf.h>

#include "ffmpeg/encoded_tags.h"
#include "ffmpeg/nal.h"

#define MAX_PARAMETER_BYTES 4096
#define PARAMETER_KINDS (TL_NAL_PPS + 1)

struct parameter_sets {
    uint8_t data[MAX_PARAMETER_BYTES];
    size_t size;
};

struct tl_passthrough {
    struct tl_output *output;
    AVBSFContext *to_annex_b;      // passes on what is Annex B already
    AVCodecParserContext *parser;  // for the size, which may change at any sync point
    AVCodecContext *parser_helper; // never opened
    AVPacket *packet, *completed;

    struct parameter_sets sets[PARAMETER_KINDS]; // the latest of each kind
    struct tl_encoded encoded;
    struct tl_encoded_counts counts;
    struct tl_bag bag;
};

// Keeps the parameter sets that come before the first slice. False when they lack a sequence's or a picture's.
static bool keep_parameter_sets(struct tl_passthrough *self, const uint8_t *data, int size)
{
    bool is_new[PARAMETER_KINDS] = {0};
    for (struct tl_nal unit = {.rest = data, .end = data + size};
         tl_nal_next(self->encoded.codec, &unit) && unit.kind != TL_NAL_SLICE;) {
        if (unit.kind >= PARAMETER_KINDS)
            continue;
        struct parameter_sets *kept = &self->sets[unit.kind];
        kept->size = tl_nal_append(&unit, kept->data, is_new[unit.kind] ? kept->size : 0, sizeof kept->data);
        is_new[unit.kind] = true;
    }
    return is_new[TL_NAL_SPS] && is_new[TL_NAL_PPS];
}

static int open_parts(struct tl_passthrough *self, const AVCodecParameters *coded)
{
    bool is_h264 = coded->codec_id == AV_CODEC_ID_H264;
    self->encoded = (struct tl_encoded){
        .codec = is_h264 ? TL_CODEC_H264 : TL_CODEC_H265,
        .width = coded->width,
        .height = coded->height,
        .color = tl_av_color_to_names(
            (struct tl_av_color){coded->color_primaries, coded->color_trc, coded->color_space, coded->color_range}),
    };
    self->packet = av_packet_alloc();
    self->completed = av_packet_alloc();
    self->parser = av_parser_init(coded->codec_id);
    self->parser_helper = avcodec_alloc_context3(avcodec_find_decoder(coded->codec_id));
    if (!self->packet || !self->completed || !self->parser || !self->parser_helper)
        return AVERROR(ENOMEM);
    self->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;

    int status = av_bsf_list_parse_str(is_h264 ? "h264_mp4toannexb" : "hevc_mp4toannexb", &self->to_annex_b);
    if (status >= 0)
        status = avcodec_parameters_copy(self->to_annex_b->par_in, coded);
    if (status >= 0)
        status = av_bsf_init(self->to_annex_b);
    if (status >= 0 && self->to_annex_b->par_out->extradata)
        keep_parameter_sets(self, self->to_annex_b->par_out->extradata, self->to_annex_b->par_out->extradata_size);
    return status;
}

struct tl_passthrough *tl_passthrough_open(struct tl_output *output, const AVCodecParameters *coded,
                                           struct tl_error *err)
{
    struct tl_passthrough *self = calloc(1, sizeof *self);
    int status = self ? open_parts(self, coded) : AVERROR(ENOMEM);
    if (status < 0) {
        tl_fail(err, "its video cannot be passed on (%s)", av_err2str(status));
        tl_passthrough_close(self);
        return NULL;
    }
    self->output = output;
    return self;
}

void tl_passthrough_close(struct tl_passthrough *self)
{
    if (!self)
        return;
    av_bsf_free(&self->to_annex_b);
    av_parser_close(self->parser);
    avcodec_free_context(&self->parser_helper);
    av_packet_free(&self->packet);
    av_packet_free(&self->completed);
    tl_bag_free(&self->bag);
    free(self);
}

// They go first, or after an access unit's delimiter.
static const AVPacket *with_parameter_sets(struct tl_passthrough *self, const AVPacket *packet)
{
    struct tl_nal unit = {.rest = packet->data, .end = packet->data + packet->size};
    bool has_delimiter = tl_nal_next(self->encoded.codec, &unit) && unit.kind == TL_NAL_DELIMITER;
    size_t head = has_delimiter ? (size_t)(unit.data + unit.size - packet->data) : 0, size = (size_t)packet->size;
    for (int kind = 0; kind < PARAMETER_KINDS; kind++)
        size += self->sets[kind].size;

    AVPacket *completed = self->completed;
    av_packet_unref(completed);
    if (av_new_packet(completed, (int)size) < 0)
        return NULL;
    uint8_t *at = mempcpy(completed->data, packet->data, head);
    for (int kind = 0; kind < PARAMETER_KINDS; kind++)
        at = mempcpy(at, self->sets[kind].data, self->sets[kind].size);
    memcpy(at, packet->data + head, (size_t)packet->size - head);
    return completed;
}

static void read_size(struct tl_passthrough *self, const AVPacket *sync_point)
{
    uint8_t *data = NULL;
    int size = 0;
    av_parser_parse2(self->parser, self->parser_helper, &data, &size, sync_point->data, sync_point->size, 0, 0, 0);
    if (self->parser->width > 0 && self->parser->height > 0) {
        self->encoded.width = self->parser->width;
        self->encoded.height = self->parser->height;
    }
}

static const AVPacket *reframe(struct tl_passthrough *self, const AVPacket *packet)
{
    AVPacket *own = self->packet;
    av_packet_unref(own);
    if (av_packet_ref(own, packet) < 0 || av_bsf_send_packet(self->to_annex_b, own) < 0 ||
        av_bsf_receive_packet(self->to_annex_b, own) < 0)
        return NULL;
    bool has_parameter_sets = keep_parameter_sets(self, own->data, own->size);
    if (!(packet->flags & AV_PKT_FLAG_KEY))
        return own;
    const AVPacket *sync_point = has_parameter_sets ? own : with_parameter_sets(self, own);
    if (sync_point)
        read_size(self, sync_point);
    return sync_point;
}

bool tl_passthrough_send(struct tl_passthrough *self, const AVPacket *packet)
{
    struct tl_encoded *encoded = &self->encoded;
    encoded->is_sync_point = packet->flags & AV_PKT_FLAG_KEY;
    tl_encoded_number(&self->counts, encoded); // also when it is lost, so that readers see the gap
    const AVPacket *unit = reframe(self, packet);
    if (!unit || !tl_output_is_read(self->output))
        return unit != NULL;

    encoded->bitstream = unit->data;
    encoded->size = (size_t)unit->size;
    encoded->timestamp_ns = packet->pts;
    encoded->decode_timestamp_ns = packet->dts == packet->pts ? 0 : packet->dts;
    tl_encoded_pack(&self->bag, encoded);
    tl_write(self->output, &self->bag, packet->pts);
    return true;
}
