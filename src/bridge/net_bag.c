#include "bridge/net_bag.h"

#include <string.h>

#include "base/bag.h"
#include "bridge/packet.h"
#include "wire/bag_rewrite.h"

static size_t head_size(size_t frame_count)
{
    return 13 + 24 * frame_count;
}

size_t tl_parcel_size(const struct tl_parcel *parcel)
{
    size_t size = head_size(parcel->frame_count) + parcel->bag.size;
    for (size_t i = 0; i < parcel->frame_count; i++)
        size += tl_parcel_frame_size(&parcel->frames[i]);
    return size;
}

static void write_head(const struct tl_parcel *parcel, unsigned char *at)
{
    tl_put_number(&at, (uint64_t)parcel->bag.timestamp_ns, 8);
    tl_put_number(&at, parcel->bag.size, 4);
    tl_put_number(&at, parcel->frame_count, 1);
    for (size_t i = 0; i < parcel->frame_count; i++) {
        const struct tl_parcel_frame *frame = &parcel->frames[i];
        tl_put_number(&at, frame->code, 8);
        tl_put_number(&at, frame->width, 4);
        tl_put_number(&at, frame->height, 4);
        tl_put_number(&at, (uint64_t)frame->timestamp_ns, 8);
    }
}

struct copy {
    size_t skip, left;
    unsigned char *to;
};

static void copy_from(struct copy *copy, const unsigned char *data, size_t size)
{
    size_t skipped = TL_MIN(copy->skip, size), taken = TL_MIN(copy->left, size - skipped);
    if (taken)
        memcpy(copy->to, data + skipped, taken);
    *copy = (struct copy){copy->skip - skipped, copy->left - taken, copy->to + taken};
}

void tl_parcel_copy(const struct tl_parcel *parcel, size_t offset, size_t size, unsigned char *to)
{
    unsigned char head[TL_PARCEL_HEAD_MAX_SIZE];
    write_head(parcel, head);
    struct copy copy = {offset, size, to};
    copy_from(&copy, head, head_size(parcel->frame_count));
    copy_from(&copy, parcel->bag.data, parcel->bag.size);
    for (size_t i = 0; i < parcel->frame_count; i++)
        copy_from(&copy, parcel->frames[i].pixels, tl_parcel_frame_size(&parcel->frames[i]));
}

int tl_parcel_parse(const unsigned char *data, size_t size, struct tl_parcel *parcel, struct tl_error *err)
{
    if (size < head_size(0))
        return tl_fail(err, "it is cut short");
    parcel->bag = (struct tl_bag){.timestamp_ns = (int64_t)tl_take_number(&data, 8)};
    parcel->bag.size = tl_take_number(&data, 4);
    parcel->frame_count = tl_take_number(&data, 1);
    if (parcel->frame_count > TL_PARCEL_MAX_FRAMES || size < head_size(parcel->frame_count))
        return tl_fail(err, "its list of frames is too long");
    for (size_t i = 0; i < parcel->frame_count; i++) {
        struct tl_parcel_frame *frame = &parcel->frames[i];
        frame->code = tl_take_number(&data, 8);
        frame->width = (uint32_t)tl_take_number(&data, 4);
        frame->height = (uint32_t)tl_take_number(&data, 4);
        frame->timestamp_ns = (int64_t)tl_take_number(&data, 8);
        uint64_t pixels = (uint64_t)frame->width * frame->height;
        if (!pixels || pixels > TL_FRAME_MAX_BYTES / 4)
            return tl_fail(err, "one of its frames has an impossible size");
    }
    if (tl_parcel_size(parcel) != size)
        return tl_fail(err, "its size is not that of its map and frames");
    parcel->bag.data = (unsigned char *)data;
    data += parcel->bag.size;
    for (size_t i = 0; i < parcel->frame_count; data += tl_parcel_frame_size(&parcel->frames[i++]))
        parcel->frames[i].pixels = data;
    return 0;
}

int64_t tl_time_moved(int64_t time_ns, int64_t offset_ns)
{
    int64_t moved = 0;
    if (time_ns == TL_NO_TIME)
        return time_ns;
    if (__builtin_add_overflow(time_ns, offset_ns, &moved))
        moved = offset_ns > 0 ? INT64_MAX : INT64_MIN;
    return TL_MAX(moved, TL_NO_TIME + 1);
}

struct rewrite {
    const struct tl_parcel *parcel;
    const struct tl_landing *landing;
    struct tl_bag *out;
    size_t copied; // of the parcel's map
};

static void copy_until(struct rewrite *rewrite, size_t end)
{
    struct tl_bag *out = rewrite->out;
    size_t size = end - rewrite->copied;
    out->overflowed |= out->size + size > TL_BAG_MAX_SIZE || !tl_bag_reserve(out, out->size + size);
    if (out->overflowed || !size)
        return;
    memcpy(out->data + out->size, rewrite->parcel->bag.data + rewrite->copied, size);
    out->size += size;
}

// NULL for text that names none of the parcel's frames, and so stays as it is.
static const char *new_id(const struct rewrite *rewrite, const struct tl_value *text)
{
    struct tl_surface_id id;
    bool is_id = tl_surface_id_parse(text->data, text->size, &id);
    for (size_t i = 0; is_id && i < rewrite->parcel->frame_count; i++)
        if (rewrite->parcel->frames[i].code == id.code)
            return rewrite->landing->ids[i];
    return NULL;
}

static int replace(void *argument, const struct tl_bag_place *place)
{
    struct rewrite *rewrite = argument;
    bool is_time = place->value.type == TL_INT;
    const char *id = is_time ? NULL : new_id(rewrite, &place->value);
    if (!is_time && !id)
        return 0;
    copy_until(rewrite, place->from);
    if (is_time)
        tl_pack_int(rewrite->out, tl_time_moved(place->value.integer, rewrite->landing->offset_ns));
    else
        tl_pack_text(rewrite->out, id);
    rewrite->copied = place->to;
    return 0;
}

const struct tl_bag *tl_parcel_land(const struct tl_parcel *parcel, const struct tl_landing *landing,
                                    struct tl_bag *scratch, struct tl_error *err)
{
    struct rewrite rewrite = {parcel, landing, scratch, 0};
    tl_bag_clear(scratch);
    if (tl_bag_walk(&parcel->bag, replace, &rewrite, err) < 0)
        return NULL;
    if (!rewrite.copied)
        return &parcel->bag;
    copy_until(&rewrite, parcel->bag.size);
    if (!scratch->overflowed)
        return scratch;
    tl_fail(err, "with this machine's IDs and times it is over 16 MiB");
    return NULL;
}
