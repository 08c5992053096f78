#include "common/encoded_bag.h"

#include <inttypes.h>
#include <string.h>

#include "common/util.h"

#define MAX_SIDE 65536
// Two such times can be added or subtracted without overflow.
#define MAX_TIME_NS (INT64_MAX / 2)

static const char *const codec_names[] = {
    [TL_CODEC_H264] = "h264", [TL_CODEC_H265] = "h265", [TL_CODEC_OPUS] = "opus", [TL_CODEC_AAC] = "aac"};

const char *tl_codec_name(enum tl_codec codec)
{
    return codec_names[codec];
}

void tl_encoded_number(struct tl_encoded_counts *counts, struct tl_encoded *packet)
{
    counts->sync_points += packet->is_sync_point;
    packet->sequence_index = counts->bags++;
    packet->group_index = counts->sync_points ? counts->sync_points - 1 : 0;
}

static void start_bag(struct tl_bag *bag, const struct tl_encoded *packet, size_t extra)
{
    tl_bag_clear(bag);
    tl_pack_map(bag, 6 + extra);
    tl_pack_text(bag, "bitstream");
    tl_pack_bytes(bag, packet->bitstream, packet->size);
    tl_put_text(bag, "codec", tl_codec_name(packet->codec));
    tl_pack_text(bag, "is_sync_point");
    tl_pack_bool(bag, packet->is_sync_point);
    tl_put_int(bag, "group_index", packet->group_index);
    tl_put_int(bag, "sequence_index", packet->sequence_index);
    tl_put_int(bag, "timestamp_ns", packet->timestamp_ns);
}

static void pack_video(struct tl_bag *bag, const struct tl_encoded *packet)
{
    bool reordered = packet->decode_timestamp_ns && packet->decode_timestamp_ns != packet->timestamp_ns;
    bool has_color = packet->color.matrix[0];
    start_bag(bag, packet, (size_t)2 + reordered + has_color);
    tl_put_int(bag, "width", packet->width);
    tl_put_int(bag, "height", packet->height);
    if (reordered)
        tl_put_int(bag, "decode_timestamp_ns", packet->decode_timestamp_ns);
    if (has_color) {
        tl_pack_text(bag, "color_info");
        tl_pack_map(bag, 4);
        tl_put_text(bag, "primaries", packet->color.primaries);
        tl_put_text(bag, "transfer", packet->color.transfer);
        tl_put_text(bag, "matrix", packet->color.matrix);
        tl_put_text(bag, "range", packet->color.range);
    }
}

static void pack_audio(struct tl_bag *bag, const struct tl_encoded *packet)
{
    start_bag(bag, packet, 4);
    tl_put_int(bag, "sample_rate", packet->sample_rate);
    tl_put_int(bag, "channels", packet->channels);
    tl_put_int(bag, "sample_count", packet->sample_count);
    tl_put_int(bag, "pre_skip", packet->pre_skip);
}

void tl_encoded_pack(struct tl_bag *bag, const struct tl_encoded *packet)
{
    if (tl_codec_is_audio(packet->codec))
        pack_audio(bag, packet);
    else
        pack_video(bag, packet);
}

static void read_color_name(struct tl_cursor map, const char *key, char *name, size_t room)
{
    struct tl_value value;
    if (tl_unpack_find(&map, key) && tl_unpack(&map, &value) && value.type == TL_TEXT && value.size < room)
        memcpy(name, value.data, value.size);
}

struct tl_encoded_color tl_bag_color(const struct tl_bag *bag)
{
    struct tl_encoded_color color = {0};
    struct tl_cursor map = tl_bag_cursor(bag);
    if (tl_unpack_find(&map, "color_info")) {
        read_color_name(map, "primaries", color.primaries, sizeof color.primaries);
        read_color_name(map, "transfer", color.transfer, sizeof color.transfer);
        read_color_name(map, "matrix", color.matrix, sizeof color.matrix);
        read_color_name(map, "range", color.range, sizeof color.range);
    }
    return color;
}

static int read_number(const struct tl_bag *bag, const char *key, int64_t min, int64_t max, int64_t *number,
                       struct tl_error *err)
{
    *number = tl_bag_int(bag, key, INT64_MIN);
    if (*number >= min && *number <= max)
        return 0;
    return tl_fail(err, "its `%s` must be an integer from %" PRId64 " to %" PRId64, key, min, max);
}

static int read_int(const struct tl_bag *bag, const char *key, int min, int max, int *number, struct tl_error *err)
{
    int64_t wide;
    if (read_number(bag, key, min, max, &wide, err) < 0)
        return -1;
    *number = (int)wide;
    return 0;
}

static int read_time(const struct tl_bag *bag, const char *key, int64_t fallback, int64_t *time_ns,
                     struct tl_error *err)
{
    *time_ns = tl_bag_int(bag, key, fallback);
    return *time_ns >= -MAX_TIME_NS && *time_ns <= MAX_TIME_NS ? 0 : tl_fail(err, "its `%s` is out of range", key);
}

static int read_codec(const struct tl_bag *bag, enum tl_codec *codec, struct tl_error *err)
{
    struct tl_value name;
    bool named = tl_bag_get(bag, "codec", &name) && name.type == TL_TEXT;
    for (*codec = TL_CODEC_H264; named && *codec <= TL_CODEC_AAC; ++*codec)
        if (name.size == strlen(codec_names[*codec]) && memcmp(name.data, codec_names[*codec], name.size) == 0)
            return 0;
    return tl_fail(err, "its `codec` must be h264, h265, opus or aac");
}

static int parse_common(const struct tl_bag *bag, struct tl_encoded *packet, struct tl_error *err)
{
    struct tl_value bits, sync;
    if (!tl_bag_get(bag, "bitstream", &bits))
        return tl_fail(
            err, "it has no `bitstream`. Link an encoder in between, such as H264Encoder, AacEncoder or OpusEncoder");
    if (bits.type != TL_BYTES || bits.size == 0)
        return tl_fail(err, "its `bitstream` must be bytes, and not empty");
    if (!tl_bag_get(bag, "is_sync_point", &sync) || sync.type != TL_BOOL)
        return tl_fail(err, "its `is_sync_point` must be true or false");
    packet->bitstream = (const uint8_t *)bits.data;
    packet->size = bits.size;
    packet->is_sync_point = sync.boolean;
    if (read_codec(bag, &packet->codec, err) < 0 ||
        read_number(bag, "group_index", 0, INT64_MAX - 1, &packet->group_index, err) < 0 ||
        read_number(bag, "sequence_index", 0, INT64_MAX - 1, &packet->sequence_index, err) < 0 ||
        read_time(bag, "timestamp_ns", bag->timestamp_ns, &packet->timestamp_ns, err) < 0)
        return -1;
    return read_time(bag, "decode_timestamp_ns", packet->timestamp_ns, &packet->decode_timestamp_ns, err);
}

static int parse_video(const struct tl_bag *bag, struct tl_encoded *packet, struct tl_error *err)
{
    packet->color = tl_bag_color(bag);
    if (read_int(bag, "width", 0, MAX_SIDE, &packet->width, err) < 0)
        return -1;
    return read_int(bag, "height", 0, MAX_SIDE, &packet->height, err);
}

static int parse_audio(const struct tl_bag *bag, struct tl_encoded *packet, struct tl_error *err)
{
    if (read_int(bag, "sample_rate", 8000, 48000, &packet->sample_rate, err) < 0 ||
        read_int(bag, "channels", 1, 255, &packet->channels, err) < 0 ||
        read_int(bag, "sample_count", 0, UINT16_MAX, &packet->sample_count, err) < 0)
        return -1;
    return read_int(bag, "pre_skip", 0, UINT16_MAX, &packet->pre_skip, err);
}

int tl_encoded_parse(const struct tl_bag *bag, struct tl_encoded *packet, struct tl_error *err)
{
    *packet = (struct tl_encoded){0};
    struct tl_error cause;
    if (parse_common(bag, packet, &cause) == 0 &&
        (tl_codec_is_audio(packet->codec) ? parse_audio : parse_video)(bag, packet, &cause) == 0)
        return 0;
    return tl_fail(err, "a bag from %s is not encoded video or sound: %s", bag->source, cause.message);
}
