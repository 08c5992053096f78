#include "mp4/format.h"

#include <string.h>

#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>

#define MAX_HEADER_SIZE 16384
#define OPUS_HEAD_SIZE 19

static const uint8_t start_code[] = {0, 0, 0, 1};

// Just past the next start code, or NULL.
static const uint8_t *next_unit(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *code = memmem(at, (size_t)(end - at), start_code + 1, 3);
    return code && code + 3 < end ? code + 3 : NULL;
}

static bool is_parameter_set(enum tl_codec codec, uint8_t first_byte)
{
    int type = codec == TL_CODEC_H264 ? first_byte & 0x1f : first_byte >> 1 & 0x3f;
    return codec == TL_CODEC_H264 ? type == 7 || type == 8 : type >= 32 && type <= 34;
}

static size_t copy_parameter_sets(const struct tl_encoded *packet, uint8_t header[MAX_HEADER_SIZE])
{
    const uint8_t *end = packet->bitstream + packet->size;
    size_t used = 0;
    for (const uint8_t *unit = next_unit(packet->bitstream, end), *next; unit; unit = next) {
        next = next_unit(unit, end);
        size_t size = (size_t)((next ? next - 3 : end) - unit);
        while (size && unit[size - 1] == 0)
            size--;
        // Some cameras send each set twice, and not every time.
        if (!is_parameter_set(packet->codec, *unit) || used + sizeof start_code + size > MAX_HEADER_SIZE ||
            memmem(header, used, unit, size))
            continue;
        memcpy(header + used, start_code, sizeof start_code);
        memcpy(header + used + sizeof start_code, unit, size);
        used += sizeof start_code + size;
    }
    return used;
}

// RFC 7845, section 5.1.
static size_t make_opus_head(const struct tl_encoded *packet, uint8_t header[OPUS_HEAD_SIZE])
{
    static const uint8_t blank[OPUS_HEAD_SIZE] = {'O', 'p', 'u', 's', 'H', 'e', 'a', 'd', 1};
    memcpy(header, blank, sizeof blank);
    header[9] = (uint8_t)packet->channels;
    AV_WL16(header + 10, (uint16_t)packet->pre_skip);
    AV_WL32(header + 12, 48000);
    return OPUS_HEAD_SIZE;
}

static bool has_shape(const struct tl_track_format *format, const struct tl_encoded *packet)
{
    return format && format->codec == packet->codec && format->width == packet->width &&
           format->height == packet->height && format->channels == packet->channels;
}

int tl_track_format_update(AVBufferRef **format, const struct tl_encoded *packet, struct tl_error *err)
{
    const struct tl_track_format *old = *format ? (const struct tl_track_format *)(*format)->data : NULL;
    bool is_audio = packet->codec == TL_CODEC_OPUS;
    if (is_audio && packet->channels > 2)
        return tl_fail(err, "it has %d channels; send mono or stereo", packet->channels);
    if (!is_audio && (FFMIN(packet->width, packet->height) < 1 || FFMAX(packet->width, packet->height) > UINT16_MAX))
        return tl_fail(err, "its `width` and `height` must be from 1 to %d", UINT16_MAX);

    uint8_t header[MAX_HEADER_SIZE] = {0};
    size_t size = is_audio ? make_opus_head(packet, header) : copy_parameter_sets(packet, header);
    if (has_shape(old, packet) &&
        (is_audio || size == 0 || (size == old->header_size && memcmp(header, old->header, size) == 0)))
        return 0;
    if (size == 0)
        return tl_fail(err, "it is a sync point without parameter sets. Send Annex B, with them at each sync point");

    av_buffer_unref(format);
    *format = av_buffer_alloc(sizeof(struct tl_track_format) + size);
    if (!*format)
        return tl_fail(err, "out of memory");
    struct tl_track_format *made = (struct tl_track_format *)(*format)->data;
    *made = (struct tl_track_format){packet->codec,    packet->width,    packet->height,
                                     packet->channels, packet->pre_skip, size};
    memcpy(made->header, header, size);
    return 0;
}

// RFC 6716, section 3.1.
int64_t tl_opus_duration_ns(const uint8_t *data, size_t size)
{
    static const int64_t silk_us[] = {10000, 20000, 40000, 60000}, celt_us[] = {2500, 5000, 10000, 20000};
    int config = data[0] >> 3, code = data[0] & 3;
    int64_t frame_us = config < 12 ? silk_us[config & 3] : config < 16 ? silk_us[config & 1] : celt_us[config & 3];
    int frames = code == 0 ? 1 : code < 3 ? 2 : size > 1 ? data[1] & 0x3f : 0;
    return FFMAX(frames, 1) * frame_us * TL_MICROSECOND;
}
