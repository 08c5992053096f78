#include "wire/bag_walk.h"

#include <string.h>

#include <tatolab/frame.h>

struct walk {
    struct tl_cursor cursor;
    const unsigned char *start;
    tl_bag_visitor *visit;
    void *argument;
    struct tl_error *err;
};

// Where the built-ins' bags hold a time: under `key`, in a map that also has `beside`.
static const struct {
    const char *key, *beside;
} times[] = {
    {"timestamp_ns", "surface_id"},
    {"timestamp_ns", "bitstream"},
    {"decode_timestamp_ns", "bitstream"},
    {"first_sample_timestamp_ns", "samples"},
};
#define TIME_COUNT (sizeof times / sizeof *times)

// The bytes from `from` up to the cursor hold `value`.
static int note_place(struct walk *walk, const unsigned char *from, const struct tl_value *value)
{
    struct tl_bag_place place = {(size_t)(from - walk->start), (size_t)(walk->cursor.at - walk->start), *value};
    return walk->visit(walk->argument, &place);
}

// `tried` has a bit for each row of `times`, so that a map full of repeated keys is not searched for every one.
static bool is_time(struct tl_cursor map, const struct tl_value *key, unsigned *tried)
{
    for (size_t i = 0; i < TIME_COUNT; i++) {
        if (key->size != strlen(times[i].key) || memcmp(key->data, times[i].key, key->size) != 0 || *tried & 1u << i)
            continue;
        *tried |= 1u << i;
        if (tl_unpack_find(&map, times[i].beside))
            return true;
    }
    return false;
}

static int walk_value(struct walk *walk, unsigned depth, struct tl_value *value);

static int walk_pairs(struct walk *walk, struct tl_cursor map, size_t count, unsigned depth)
{
    unsigned tried = 0;
    for (size_t i = 0; i < count; i++) {
        struct tl_value key, value;
        if (walk_value(walk, depth, &key) < 0)
            return -1;
        if (key.type != TL_TEXT)
            return tl_fail(walk->err, "one of its keys is not text");
        const unsigned char *from = walk->cursor.at;
        if (walk_value(walk, depth, &value) < 0)
            return -1;
        if (walk->visit && value.type == TL_INT && is_time(map, &key, &tried) && note_place(walk, from, &value) < 0)
            return -1;
    }
    return 0;
}

// `depth` counts the containers around the value.
static int walk_value(struct walk *walk, unsigned depth, struct tl_value *value)
{
    struct tl_cursor before = walk->cursor;
    if (!tl_unpack(&walk->cursor, value))
        return tl_fail(walk->err, "it is cut short, or is not msgpack");
    if (value->type == TL_TEXT && walk->visit && value->size < TL_SURFACE_ID_SIZE &&
        memchr(value->data, '#', value->size))
        return note_place(walk, before.at, value);
    if (value->type != TL_LIST && value->type != TL_MAP)
        return 0;
    if (depth >= TL_BAG_MAX_DEPTH)
        return tl_fail(walk->err, "it nests too deep");
    if (value->type == TL_MAP)
        return walk_pairs(walk, before, value->count, depth + 1);
    struct tl_value item;
    for (size_t i = 0; i < value->count; i++)
        if (walk_value(walk, depth + 1, &item) < 0)
            return -1;
    return 0;
}

int tl_bag_walk(const struct tl_bag *bag, tl_bag_visitor *visit, void *argument, struct tl_error *err)
{
    // Before the walk, as a list of its places may take 70 times the bag's memory.
    if (bag->size > TL_BAG_MAX_SIZE)
        return tl_fail(err, "it is over 16 MiB");
    struct walk walk = {tl_bag_cursor(bag), bag->data, visit, argument, err};
    struct tl_value map;
    if (walk_value(&walk, 0, &map) < 0)
        return -1;
    if (map.type != TL_MAP)
        return tl_fail(err, "it is not a map");
    return walk.cursor.at == walk.cursor.end ? 0 : tl_fail(err, "bytes follow its map");
}
