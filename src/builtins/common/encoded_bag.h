// The bags that carry compressed video and audio, one packet each.
#pragma once

#include <tatolab/tatolab.h>

enum tl_codec {
    TL_CODEC_H264,
    TL_CODEC_H265,
    TL_CODEC_OPUS,
    TL_CODEC_AAC,
};

static inline bool tl_codec_is_audio(enum tl_codec codec)
{
    return codec >= TL_CODEC_OPUS;
}

// As bags spell it: "h264", "h265", "opus" or "aac".
const char *tl_codec_name(enum tl_codec codec);

// H.273 names as FFmpeg spells them, and "full" or "limited". All are empty when the bag has no `color_info`.
struct tl_encoded_color {
    char primaries[24], transfer[24], matrix[24], range[24];
};

// The `color_info` of any bag. A name that it lacks is empty.
struct tl_encoded_color tl_bag_color(const struct tl_bag *bag);

struct tl_encoded {
    enum tl_codec codec;
    // Borrowed, and not padded. One Annex B access unit, with the parameter sets at each sync point, one Opus
    // packet, or one raw frame of AAC-LC.
    const uint8_t *bitstream;
    size_t size;
    bool is_sync_point;
    int64_t group_index;    // counts the sender's sync points, from 0
    int64_t sequence_index; // counts the sender's bags, from 0
    int64_t timestamp_ns;   // when to show or play it

    // Video only.
    int64_t decode_timestamp_ns; // 0 to pack none; parsing gives `timestamp_ns` when the bag has none
    int width, height;
    struct tl_encoded_color color;

    // Audio only.
    int sample_rate, channels, sample_count, pre_skip;
};

// A sender's place in its two counts. Starts zeroed.
struct tl_encoded_counts {
    int64_t bags, sync_points;
};

// Gives `packet` the next `sequence_index`, and the `group_index` that follows from its `is_sync_point`.
void tl_encoded_number(struct tl_encoded_counts *counts, struct tl_encoded *packet);

// Empties `bag` and packs `packet`.
void tl_encoded_pack(struct tl_bag *bag, const struct tl_encoded *packet);

// Takes a bag from tl_read, which `packet` then borrows from. One with no `timestamp_ns` key gives its header's.
// The error names the sender and the key at fault.
int tl_encoded_parse(const struct tl_bag *bag, struct tl_encoded *packet, struct tl_error *err);
