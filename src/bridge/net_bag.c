#include "bridge/net_bag.h"

#include <string.h>

#include "bridge/packet.h"

static size_t head_size(size_t frame_count)
{
    return 13 + 28 * frame_count;
}

size_t tl_net_bag_size(const struct tl_net_bag *net_bag)
{
    size_t size = head_size(net_bag->frame_count) + net_bag->bag.size;
    for (size_t i = 0; i < net_bag->frame_count; i++)
        size += tl_net_bag_frame_size(&net_bag->frames[i]);
    return size;
}

static void write_head(const struct tl_net_bag *net_bag, unsigned char *at)
{
    tl_put_number(&at, (uint64_t)net_bag->bag.timestamp_ns, 8);
    tl_put_number(&at, net_bag->bag.size, 4);
    tl_put_number(&at, net_bag->frame_count, 1);
    for (size_t i = 0; i < net_bag->frame_count; i++) {
        const struct tl_net_bag_frame *frame = &net_bag->frames[i];
        tl_put_number(&at, frame->code, 8);
        tl_put_number(&at, frame->layout.width, 4);
        tl_put_number(&at, frame->layout.height, 4);
        tl_put_number(&at, tl_layout_code(&frame->layout), 4);
        tl_put_number(&at, (uint64_t)frame->timestamp_ns, 8);
    }
}

struct slice {
    size_t skip, left;
    unsigned char *to;
};

static void copy_from(struct slice *copy, const unsigned char *data, size_t size)
{
    size_t skipped = TL_MIN(copy->skip, size), taken = TL_MIN(copy->left, size - skipped);
    if (taken)
        memcpy(copy->to, data + skipped, taken);
    *copy = (struct slice){copy->skip - skipped, copy->left - taken, copy->to + taken};
}

void tl_net_bag_copy(const struct tl_net_bag *net_bag, size_t offset, size_t size, unsigned char *to)
{
    unsigned char head[TL_NET_BAG_HEAD_MAX_SIZE];
    write_head(net_bag, head);
    struct slice copy = {offset, size, to};
    copy_from(&copy, head, head_size(net_bag->frame_count));
    copy_from(&copy, net_bag->bag.data, net_bag->bag.size);
    for (size_t i = 0; i < net_bag->frame_count; i++)
        copy_from(&copy, net_bag->frames[i].pixels, tl_net_bag_frame_size(&net_bag->frames[i]));
}

int tl_net_bag_parse(const unsigned char *data, size_t size, struct tl_net_bag *net_bag, struct tl_error *err)
{
    if (size < head_size(0))
        return tl_fail(err, "it is cut short");
    net_bag->bag = (struct tl_bag){.timestamp_ns = (int64_t)tl_take_number(&data, 8)};
    net_bag->bag.size = tl_take_number(&data, 4);
    net_bag->frame_count = tl_take_number(&data, 1);
    if (net_bag->frame_count > TL_NET_BAG_MAX_FRAMES || size < head_size(net_bag->frame_count))
        return tl_fail(err, "its list of frames is too long");
    for (size_t i = 0; i < net_bag->frame_count; i++) {
        struct tl_net_bag_frame *frame = &net_bag->frames[i];
        frame->code = tl_take_number(&data, 8);
        uint32_t width = (uint32_t)tl_take_number(&data, 4), height = (uint32_t)tl_take_number(&data, 4);
        frame->layout = tl_layout_from_code((uint32_t)tl_take_number(&data, 4), width, height);
        frame->timestamp_ns = (int64_t)tl_take_number(&data, 8);
        if (!tl_net_bag_frame_size(frame))
            return tl_fail(err, "one of its frames has an impossible size or format");
    }
    if (tl_net_bag_size(net_bag) != size)
        return tl_fail(err, "its size is not that of its map and frames");
    net_bag->bag.data = (unsigned char *)data;
    data += net_bag->bag.size;
    for (size_t i = 0; i < net_bag->frame_count; data += tl_net_bag_frame_size(&net_bag->frames[i++]))
        net_bag->frames[i].pixels = data;
    return 0;
}

static const char *new_id(void *argument, const char *text, size_t size)
{
    const struct tl_net_bag *net_bag = argument;
    struct tl_surface_id id;
    bool is_id = tl_surface_id_parse(text, size, &id);
    for (size_t i = 0; is_id && i < net_bag->frame_count; i++)
        if (net_bag->frames[i].code == id.code)
            return net_bag->frames[i].local_id;
    return NULL;
}

const struct tl_bag *tl_net_bag_localize(struct tl_net_bag *net_bag, int64_t offset_ns, struct tl_bag *scratch,
                                         struct tl_error *err)
{
    struct tl_bag_changes changes = {offset_ns, new_id, net_bag};
    const struct tl_bag *bag = tl_bag_rewrite(&net_bag->bag, &changes, scratch, err);
    if (!bag || !bag->overflowed)
        return bag;
    tl_fail(err, "with this machine's IDs and times it is over 16 MiB");
    return NULL;
}
