#include "wire/bag_rewrite.h"

#include <string.h>

#include <tatolab/frame.h>

#include "base/buffer.h"

// A time may come before the key that makes it one. Looking ahead for that key would read what is nested once for each
// map around it, so a first pass checks the bag and notes the keys, and a second visits the places.
struct walk {
    struct tl_cursor cursor;
    const unsigned char *start;
    tl_bag_visitor *visit;
    void *argument;
    struct tl_error *err;
    bool is_second_pass, has_places;
    struct tl_buffer besides; // for each map that may hold a time, a bit for each row of `times` whose BESIDE it has
    size_t maps_met;          // of those, in this pass
};

// Where the built-ins' bags hold a time: under KEY, in a map that also has BESIDE.
enum column {
    KEY,
    BESIDE
};
static const char *const times[][2] = {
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
    walk->has_places = true;
    return walk->is_second_pass ? walk->visit(walk->argument, &place) : 0;
}

// A bit for each row of `times`.
static unsigned rows_with(const struct tl_value *key, enum column column)
{
    unsigned rows = 0;
    for (size_t i = 0; i < TIME_COUNT; i++)
        if (key->size == strlen(times[i][column]) && memcmp(key->data, times[i][column], key->size) == 0)
            rows |= 1u << i;
    return rows;
}

// Gives a map its place in `besides`, the same in both passes.
static int meet_map(struct walk *walk, size_t *index)
{
    *index = walk->maps_met++;
    walk->has_places = true;
    if (!walk->is_second_pass)
        tl_buffer_add(&walk->besides, "", 1);
    return walk->besides.failed ? tl_fail(walk->err, "out of memory") : 0;
}

static int walk_value(struct walk *walk, unsigned depth, struct tl_value *value);

static int walk_pairs(struct walk *walk, size_t count, unsigned depth)
{
    unsigned besides = 0;
    size_t index = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        struct tl_value key, value;
        if (walk_value(walk, depth, &key) < 0)
            return -1;
        if (key.type != TL_TEXT)
            return tl_fail(walk->err, "one of its keys is not text");
        const unsigned char *from = walk->cursor.at;
        if (walk_value(walk, depth, &value) < 0)
            return -1;
        besides |= rows_with(&key, BESIDE);
        unsigned rows = walk->visit && value.type == TL_INT ? rows_with(&key, KEY) : 0;
        if (rows && index == SIZE_MAX && meet_map(walk, &index) < 0)
            return -1;
        if (rows && rows & (unsigned char)walk->besides.data[index] && note_place(walk, from, &value) < 0)
            return -1;
    }
    if (index != SIZE_MAX)
        walk->besides.data[index] = (char)besides;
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
        return walk_pairs(walk, value->count, depth + 1);
    struct tl_value item;
    for (size_t i = 0; i < value->count; i++)
        if (walk_value(walk, depth + 1, &item) < 0)
            return -1;
    return 0;
}

static int walk_bag(struct walk *walk, const struct tl_bag *bag)
{
    struct tl_value map;
    walk->cursor = tl_bag_cursor(bag);
    walk->maps_met = 0;
    if (walk_value(walk, 0, &map) < 0)
        return -1;
    if (map.type != TL_MAP)
        return tl_fail(walk->err, "it is not a map");
    return walk->cursor.at == walk->cursor.end ? 0 : tl_fail(walk->err, "bytes follow its map");
}

int tl_bag_walk(const struct tl_bag *bag, tl_bag_visitor *visit, void *argument, struct tl_error *err)
{
    // Before the walk, as a list of its places may take 70 times the bag's memory.
    if (bag->size > TL_BAG_MAX_SIZE)
        return tl_fail(err, "it is over 16 MiB");
    struct walk walk = {.start = bag->data, .visit = visit, .argument = argument, .err = err};
    int state = walk_bag(&walk, bag);
    walk.is_second_pass = true;
    if (state == 0 && walk.has_places)
        state = walk_bag(&walk, bag);
    tl_buffer_free(&walk.besides);
    return state;
}
