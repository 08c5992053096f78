// Unpacking, one value at a time. msgpack-c's unpacker builds a tree: it allocates on every bag, sizes that by what a
// damaged bag claims, and stops at 32 levels. A cursor does none of that.
#include <endian.h>
#include <string.h>

#include "wire/bag.h"

static inline size_t left(const struct tl_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline bool take_number(struct tl_cursor *cursor, unsigned size, uint64_t *number)
{
    if (left(cursor) < size)
        return false;
    uint64_t sum = 0;
    if (left(cursor) >= sizeof sum) {
        memcpy(&sum, cursor->at, sizeof sum);
        sum = be64toh(sum) >> (64 - 8 * size) % 64;
    } else {
        for (unsigned i = 0; i < size; i++)
            sum = sum << 8 | cursor->at[i];
    }
    cursor->at += size;
    *number = sum;
    return true;
}

// Every item takes a byte at least, so the bytes that are left bound a count as they do a size.
static inline bool take_sized(struct tl_cursor *cursor, enum tl_type type, uint64_t size, struct tl_value *value)
{
    if (type == TL_EXTENSION) {
        if (!left(cursor))
            return false;
        value->extension = (int8_t)*cursor->at++;
    }
    if (size > left(cursor))
        return false;
    value->type = type;
    value->size = size;
    value->data = (const char *)cursor->at;
    if (type != TL_LIST && type != TL_MAP)
        cursor->at += size;
    return true;
}

static inline bool take_prefixed(struct tl_cursor *cursor, enum tl_type type, unsigned prefix, struct tl_value *value)
{
    uint64_t size = 0;
    return take_number(cursor, prefix, &size) && take_sized(cursor, type, size, value);
}

static inline bool take_integer(struct tl_cursor *cursor, unsigned size, bool is_signed, struct tl_value *value)
{
    uint64_t bits = 0;
    if (!take_number(cursor, size, &bits))
        return false;
    uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) % 64 : 0;
    value->big_integer = (bits ^ sign) - sign;
    value->type = !is_signed && bits > INT64_MAX ? TL_UINT : TL_INT;
    return true;
}

static inline bool take_float(struct tl_cursor *cursor, unsigned size, struct tl_value *value)
{
    uint64_t bits = 0;
    if (!take_number(cursor, size, &bits))
        return false;
    value->type = TL_FLOAT;
    value->big_integer = bits;
    if (size == sizeof(float)) {
        float single = 0;
        memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
        value->real = single;
    }
    return true;
}

struct tl_cursor tl_bag_cursor(const struct tl_bag *bag)
{
    return (struct tl_cursor){bag->data, bag->size ? bag->data + bag->size : bag->data};
}

// Inlined into the searches below, which then keep the cursor and the value in registers.
__attribute__((always_inline)) static inline bool take_value(struct tl_cursor *cursor, struct tl_value *value)
{
    if (!left(cursor))
        return false;
    unsigned tag = *cursor->at++;
    switch (tag) {
    case 0x00 ... 0x7F:
    case 0xE0 ... 0xFF:
        value->type = TL_INT;
        value->integer = tag < 0x80 ? (int64_t)tag : (int64_t)tag - 0x100;
        return true;
    case 0x80 ... 0x8F:
        return take_sized(cursor, TL_MAP, tag - 0x80, value);
    case 0x90 ... 0x9F:
        return take_sized(cursor, TL_LIST, tag - 0x90, value);
    case 0xA0 ... 0xBF:
        return take_sized(cursor, TL_TEXT, tag - 0xA0, value);
    case 0xC0:
        value->type = TL_NIL;
        return true;
    case 0xC2 ... 0xC3:
        value->type = TL_BOOL;
        value->boolean = tag == 0xC3;
        return true;
    case 0xC4 ... 0xC6:
        return take_prefixed(cursor, TL_BYTES, 1u << (tag - 0xC4), value);
    case 0xC7 ... 0xC9:
        return take_prefixed(cursor, TL_EXTENSION, 1u << (tag - 0xC7), value);
    case 0xCA ... 0xCB:
        return take_float(cursor, 4u << (tag - 0xCA), value);
    case 0xCC ... 0xCF:
        return take_integer(cursor, 1u << (tag - 0xCC), false, value);
    case 0xD0 ... 0xD3:
        return take_integer(cursor, 1u << (tag - 0xD0), true, value);
    case 0xD4 ... 0xD8:
        return take_sized(cursor, TL_EXTENSION, 1u << (tag - 0xD4), value);
    case 0xD9 ... 0xDB:
        return take_prefixed(cursor, TL_TEXT, 1u << (tag - 0xD9), value);
    case 0xDC ... 0xDD:
        return take_prefixed(cursor, TL_LIST, 2u << (tag - 0xDC), value);
    case 0xDE ... 0xDF:
        return take_prefixed(cursor, TL_MAP, 2u << (tag - 0xDE), value);
    default:
        return false;
    }
}

bool tl_unpack(struct tl_cursor *cursor, struct tl_value *value)
{
    return take_value(cursor, value);
}

__attribute__((always_inline)) static inline bool skip(struct tl_cursor *cursor)
{
    struct tl_value value;
    for (size_t pending = 1; pending; pending--) {
        if (!take_value(cursor, &value))
            return false;
        if (value.type == TL_LIST || value.type == TL_MAP)
            pending += value.type == TL_MAP ? 2 * value.count : value.count;
    }
    return true;
}

bool tl_unpack_skip(struct tl_cursor *cursor)
{
    return skip(cursor);
}

bool tl_unpack_find(struct tl_cursor *cursor, const char *key)
{
    struct tl_cursor at = *cursor;
    struct tl_value map, name;
    if (!take_value(&at, &map) || map.type != TL_MAP)
        return false;
    size_t size = strlen(key);
    for (size_t i = 0; i < map.count && take_value(&at, &name) && name.type == TL_TEXT; i++) {
        if (name.size == size && memcmp(name.data, key, size) == 0) {
            *cursor = at;
            return true;
        }
        if (!skip(&at))
            break;
    }
    return false;
}

bool tl_bag_get(const struct tl_bag *bag, const char *key, struct tl_value *value)
{
    struct tl_cursor cursor = tl_bag_cursor(bag);
    return tl_unpack_find(&cursor, key) && tl_unpack(&cursor, value);
}

int64_t tl_bag_int(const struct tl_bag *bag, const char *key, int64_t fallback)
{
    struct tl_value value;
    return tl_bag_get(bag, key, &value) && value.type == TL_INT ? value.integer : fallback;
}
