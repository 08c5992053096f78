// A bag as it crosses the network: a head, its map, then the pixels of each frame that it names.
#pragma once

#include <tatolab/bag.h>
#include <tatolab/error.h>

#include "base/address.h"

#define TL_PARCEL_MAX_FRAMES 16
#define TL_PARCEL_HEAD_MAX_SIZE (13 + 24 * TL_PARCEL_MAX_FRAMES)

struct tl_parcel_frame {
    uint64_t code; // of its ID in the map
    uint32_t width, height;
    int64_t timestamp_ns;
    const unsigned char *pixels;
};

// Borrows the map and the pixels.
struct tl_parcel {
    struct tl_bag bag;
    size_t frame_count;
    struct tl_parcel_frame frames[TL_PARCEL_MAX_FRAMES];
};

static inline size_t tl_parcel_frame_size(const struct tl_parcel_frame *frame)
{
    return (size_t)frame->width * frame->height * 4;
}

size_t tl_parcel_size(const struct tl_parcel *parcel);
// Copies `size` of its bytes, from `offset` on.
void tl_parcel_copy(const struct tl_parcel *parcel, size_t offset, size_t size, unsigned char *to);

// Checks all but the map's contents.
int tl_parcel_parse(const unsigned char *data, size_t size, struct tl_parcel *parcel, struct tl_error *err);

// How a parcel's bag becomes one of this machine.
struct tl_landing {
    int64_t offset_ns;
    const char *ids[TL_PARCEL_MAX_FRAMES]; // of each frame, here
};

// Checks the map, and returns it with its IDs and times replaced: `scratch`, or the parcel's own if it has none.
const struct tl_bag *tl_parcel_land(const struct tl_parcel *parcel, const struct tl_landing *landing,
                                    struct tl_bag *scratch, struct tl_error *err);

// `time_ns` + `offset_ns`, kept in range and apart from TL_NO_TIME, which stays as it is.
int64_t tl_time_moved(int64_t time_ns, int64_t offset_ns);
