// A bag as it crosses the network: a header, its map, then the pixels of each frame that it names.
#pragma once

#include "base/address.h"
#include "shm/layout.h"
#include "wire/bag_rewrite.h"

#define TL_NET_BAG_MAX_FRAMES 16
#define TL_NET_BAG_HEAD_MAX_SIZE (13 + 28 * TL_NET_BAG_MAX_FRAMES)

struct tl_net_bag_frame {
    uint64_t code; // of its ID in the map
    struct tl_layout layout;
    int64_t timestamp_ns;
    const unsigned char *pixels;
    const char *local_id; // the receiver sets it, for tl_net_bag_localize
};

// Borrows the map and the pixels.
struct tl_net_bag {
    struct tl_bag bag;
    size_t frame_count;
    struct tl_net_bag_frame frames[TL_NET_BAG_MAX_FRAMES];
};

static inline size_t tl_net_bag_frame_size(const struct tl_net_bag_frame *frame)
{
    return tl_layout_size(&frame->layout, NULL);
}

size_t tl_net_bag_size(const struct tl_net_bag *net_bag);
// Copies `size` of its bytes, from `offset` on.
void tl_net_bag_copy(const struct tl_net_bag *net_bag, size_t offset, size_t size, unsigned char *to);

// Checks all but the map's contents.
int tl_net_bag_parse(const unsigned char *data, size_t size, struct tl_net_bag *net_bag, struct tl_error *err);

// Checks the map, and returns it with this machine's IDs and times: `scratch`, or its own if it has none.
const struct tl_bag *tl_net_bag_localize(struct tl_net_bag *net_bag, int64_t offset_ns, struct tl_bag *scratch,
                                         struct tl_error *err);
