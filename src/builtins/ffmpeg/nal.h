// Walks the NAL units of H.264 or H.265 in Annex B.
#pragma once

#include "common/encoded_bag.h"

// The parameter sets come first, in the order in which a decoder needs them.
enum tl_nal_kind {
    TL_NAL_VPS,
    TL_NAL_SPS,
    TL_NAL_PPS,
    TL_NAL_DELIMITER,
    TL_NAL_SLICE,
    TL_NAL_OTHER,
};

// Starts with `rest` and `end` round the bitstream, which it borrows.
struct tl_nal {
    const uint8_t *rest, *end;
    enum tl_nal_kind kind;
    const uint8_t *data; // after the start code
    size_t size;         // 0 for a slice, whose end is not looked for until the next call
};

// False past the last.
bool tl_nal_next(enum tl_codec codec, struct tl_nal *unit);

// Adds the unit and a start code after the `used` bytes of `out`, unless it is among them or does not fit. Returns how
// many are used then.
size_t tl_nal_append(const struct tl_nal *unit, uint8_t *out, size_t used, size_t room);
