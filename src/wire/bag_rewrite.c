#include "wire/bag_rewrite.h"

#include <string.h>

#include <tatolab/clock.h>
#include <tatolab/frame.h>

#include "base/bag.h"
#include "base/buffer.h"
#include "base/text.h"
#include "base/util.h"
#include "wire/array.h"

// A time may come before the key that makes it one. Looking ahead for that key would read what is nested once for each
// map around it, so a first pass checks the bag and notes the keys, and a second replaces the values.
struct rewrite {
    const struct tl_bag *bag;
    const struct tl_bag_changes *changes;
    struct tl_bag *out;
    const unsigned char *copied; // how far `out` has got in the bag
    struct tl_cursor cursor;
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

int64_t tl_time_moved(int64_t time_ns, int64_t offset_ns)
{
    int64_t moved = 0;
    if (time_ns == TL_NO_TIME)
        return time_ns;
    if (__builtin_add_overflow(time_ns, offset_ns, &moved))
        moved = offset_ns > 0 ? INT64_MAX : INT64_MIN;
    return TL_MAX(moved, TL_NO_TIME + 1);
}

static void copy_until(struct rewrite *walk, const unsigned char *end)
{
    struct tl_bag *out = walk->out;
    size_t size = (size_t)(end - walk->copied);
    out->overflowed |= out->size + size > TL_BAG_MAX_SIZE || !tl_bag_reserve(out, out->size + size);
    if (out->overflowed || !size)
        return;
    memcpy(out->data + out->size, walk->copied, size);
    out->size += size;
}

// `value`, a time or a possible ID, lies between `from` and the cursor.
static void replace(struct rewrite *walk, const unsigned char *from, const struct tl_value *value)
{
    const struct tl_bag_changes *changes = walk->changes;
    walk->has_places = true;
    if (!walk->is_second_pass)
        return;
    const char *id = value->type == TL_TEXT ? changes->new_id(changes->argument, value->data, value->size) : NULL;
    if (value->type == TL_TEXT && !id)
        return;
    copy_until(walk, from);
    if (id)
        tl_pack_text(walk->out, id);
    else
        tl_pack_int(walk->out, tl_time_moved(value->integer, changes->offset_ns));
    walk->copied = walk->cursor.at;
}

// Kept out of line, so that the array's description is not on the stack once for each level of nesting.
__attribute__((noinline)) static void replace_in_array(struct rewrite *walk, const unsigned char *from,
                                                       const struct tl_value *value)
{
    struct tl_array_preface preface;
    struct tl_array array;
    if (!tl_value_prefaced_array(value, &preface, &array) || !*preface.surface_id)
        return;
    walk->has_places = true;
    if (!walk->is_second_pass)
        return;
    const char *id = walk->changes->new_id(walk->changes->argument, preface.surface_id, strlen(preface.surface_id));
    if (!id)
        return;
    copy_until(walk, from);
    tl_text_copy(preface.surface_id, sizeof preface.surface_id, id);
    tl_pack_prefaced_array(walk->out, &preface, &array);
    walk->copied = walk->cursor.at;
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
static int meet_map(struct rewrite *walk, size_t *index)
{
    *index = walk->maps_met++;
    walk->has_places = true;
    if (!walk->is_second_pass)
        tl_buffer_add(&walk->besides, "", 1);
    return walk->besides.failed ? tl_fail(walk->err, "out of memory") : 0;
}

static int walk_value(struct rewrite *walk, unsigned depth, struct tl_value *value);

static int walk_pairs(struct rewrite *walk, size_t count, unsigned depth)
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
        unsigned rows = walk->changes && walk->changes->offset_ns && value.type == TL_INT ? rows_with(&key, KEY) : 0;
        if (rows && index == SIZE_MAX && meet_map(walk, &index) < 0)
            return -1;
        if (rows && rows & (unsigned char)walk->besides.data[index])
            replace(walk, from, &value);
    }
    if (index != SIZE_MAX)
        walk->besides.data[index] = (char)besides;
    return 0;
}

// `depth` counts the containers around the value.
static int walk_value(struct rewrite *walk, unsigned depth, struct tl_value *value)
{
    struct tl_cursor before = walk->cursor;
    if (!tl_unpack(&walk->cursor, value))
        return tl_fail(walk->err, "it is cut short, or is not msgpack");
    if (value->type == TL_TEXT && walk->changes && value->size < TL_SURFACE_ID_SIZE &&
        memchr(value->data, '#', value->size))
        replace(walk, before.at, value);
    if (value->type == TL_EXTENSION && walk->changes)
        replace_in_array(walk, before.at, value);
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

static int walk_bag(struct rewrite *walk)
{
    struct tl_value map;
    walk->cursor = tl_bag_cursor(walk->bag);
    walk->maps_met = 0;
    if (walk_value(walk, 0, &map) < 0)
        return -1;
    if (map.type != TL_MAP)
        return tl_fail(walk->err, "it is not a map");
    return walk->cursor.at == walk->cursor.end ? 0 : tl_fail(walk->err, "bytes follow its map");
}

const struct tl_bag *tl_bag_rewrite(const struct tl_bag *bag, const struct tl_bag_changes *changes,
                                    struct tl_bag *scratch, struct tl_error *err)
{
    struct rewrite walk = {.bag = bag, .changes = changes, .out = scratch, .copied = bag->data, .err = err};
    int state = bag->size > TL_BAG_MAX_SIZE ? tl_fail(err, "it is over 16 MiB") : walk_bag(&walk);
    walk.is_second_pass = true;
    if (state == 0 && walk.has_places) {
        tl_bag_clear(scratch);
        state = walk_bag(&walk);
    }
    tl_buffer_free(&walk.besides);
    if (walk.copied == bag->data)
        return state == 0 ? bag : NULL;
    copy_until(&walk, walk.cursor.end);
    return scratch;
}
