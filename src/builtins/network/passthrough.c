#include "network/passthrough.h"

#include <stdlib.h>
#include <string.h>

#include <libavcodec/bsf.h>

#include "ffmpeg/encoded_tags.h"

#define START_CODE "\0\0\1"
#define START_CODE_SIZE 3
#define MAX_PARAMETER_BYTES 4096

struct tl_passthrough {
    struct tl_output *output;
    AVBSFContext *to_annex_b;      // passes on what is Annex B already
    AVCodecParserContext *parser;  // for the size, which may change at any sync point
    AVCodecContext *parser_helper; // never opened
    AVPacket *packet, *completed;

    uint8_t parameter_sets[MAX_PARAMETER_BYTES]; // the latest
    size_t parameter_size;
    struct tl_encoded encoded;
    struct tl_encoded_counts counts;
    struct tl_bag bag;
};

enum unit_kind {
    OTHER,
    DELIMITER,
    SEQUENCE_PARAMETERS,
    OTHER_PARAMETERS,
    SLICE
};

static enum unit_kind kind_of(enum tl_codec codec, uint8_t header)
{
    if (codec == TL_CODEC_H264) {
        int type = header & 31;
        return type <= 5   ? SLICE
               : type == 7 ? SEQUENCE_PARAMETERS
               : type == 8 ? OTHER_PARAMETERS
               : type == 9 ? DELIMITER
                           : OTHER;
    }
    int type = header >> 1 & 63;
    return type <= 31   ? SLICE
           : type == 33 ? SEQUENCE_PARAMETERS
           : type <= 34 ? OTHER_PARAMETERS
           : type == 35 ? DELIMITER
                        : OTHER;
}

// The first start code from `at` on that has a unit after it, else `end`.
static const uint8_t *find_unit(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *found = at < end ? memmem(at, (size_t)(end - at - 1), START_CODE, START_CODE_SIZE) : NULL;
    return found ? found : end;
}

// Keeps the parameter sets that come before the first slice. False when they lack a sequence's.
static bool keep_parameter_sets(struct tl_passthrough *self, const uint8_t *data, int size)
{
    uint8_t sets[MAX_PARAMETER_BYTES];
    size_t used = 0;
    bool has_sequence = false;
    const uint8_t *end = data + size;
    for (const uint8_t *unit = find_unit(data, end), *next; unit < end; unit = next) {
        enum unit_kind kind = kind_of(self->encoded.codec, unit[START_CODE_SIZE]);
        if (kind == SLICE)
            break;
        next = find_unit(unit + START_CODE_SIZE, end);
        size_t unit_size = (size_t)(next - unit) - (next < end && next[-1] == 0);
        if ((kind != SEQUENCE_PARAMETERS && kind != OTHER_PARAMETERS) || used + 1 + unit_size > sizeof sets)
            continue;
        sets[used] = 0; // theirs is the long start code
        memcpy(sets + used + 1, unit, unit_size);
        used += 1 + unit_size;
        has_sequence = has_sequence || kind == SEQUENCE_PARAMETERS;
    }
    if (has_sequence)
        memcpy(self->parameter_sets, sets, self->parameter_size = used);
    return has_sequence;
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
    const uint8_t *end = packet->data + packet->size, *unit = find_unit(packet->data, end);
    bool has_delimiter = unit < end && kind_of(self->encoded.codec, unit[START_CODE_SIZE]) == DELIMITER;
    size_t head = has_delimiter ? (size_t)(find_unit(unit + START_CODE_SIZE, end) - packet->data) : 0;

    AVPacket *completed = self->completed;
    av_packet_unref(completed);
    if (av_new_packet(completed, packet->size + (int)self->parameter_size) < 0)
        return NULL;
    uint8_t *at = mempcpy(completed->data, packet->data, head);
    at = mempcpy(at, self->parameter_sets, self->parameter_size);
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
