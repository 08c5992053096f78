#include "ffmpeg/nal.h"

#include <string.h>

static const uint8_t start_code[] = {0, 0, 0, 1};

static enum tl_nal_kind kind_of(enum tl_codec codec, uint8_t header)
{
    bool is_h264 = codec == TL_CODEC_H264;
    int type = is_h264 ? header & 31 : header >> 1 & 63, first = is_h264 ? 6 : 32;
    if (type < first)
        return TL_NAL_SLICE;
    // Both number theirs in a row, but H.264 has no VPS.
    return type - first > TL_NAL_DELIMITER || (is_h264 && type == first) ? TL_NAL_OTHER
                                                                         : (enum tl_nal_kind)(type - first);
}

// The short start code of the next unit, else `end`.
static const uint8_t *find_start(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *found = at < end ? memmem(at, (size_t)(end - at - 1), start_code + 1, 3) : NULL;
    return found ? found : end;
}

bool tl_nal_next(enum tl_codec codec, struct tl_nal *unit)
{
    const uint8_t *start = find_start(unit->rest, unit->end);
    if (start == unit->end)
        return false;
    unit->data = start + 3;
    unit->kind = kind_of(codec, *unit->data);
    unit->rest = unit->kind == TL_NAL_SLICE ? unit->data : find_start(unit->data, unit->end);
    unit->size = (size_t)(unit->rest - unit->data);
    while (unit->size && unit->data[unit->size - 1] == 0)
        unit->size--;
    return true;
}

size_t tl_nal_append(const struct tl_nal *unit, uint8_t *out, size_t used, size_t room)
{
    // Some cameras send each set twice, and not every time.
    if (used + sizeof start_code + unit->size > room || memmem(out, used, unit->data, unit->size))
        return used;
    memcpy(out + used, start_code, sizeof start_code);
    memcpy(out + used + sizeof start_code, unit->data, unit->size);
    return used + sizeof start_code + unit->size;
}
