// A bag: unpacked, searched, packed again and shown as JSON. msgpack-c's own unpacker is the second opinion.
#include <math.h>

#include <msgpack.h>

#include "support/fuzz.h"
#include "wire/bag.h"
#include "wire/json.h"

static bool lies_within(const struct tl_bag *bag, const void *data, size_t size)
{
    const unsigned char *at = data;
    return at >= bag->data && at <= bag->data + bag->size && size <= (size_t)(bag->data + bag->size - at);
}

static void check_array(const struct tl_bag *bag, const struct tl_value *value)
{
    struct tl_array array, again;
    struct tl_value packed;
    TL_AUTO_BAG struct tl_bag copy = {0};
    if (!tl_value_array(value, &array))
        return;
    REQUIRE(array.dimensions <= TL_ARRAY_MAX_DIMENSIONS && lies_within(bag, array.data, array.size));
    tl_pack_array(&copy, &array);
    struct tl_cursor cursor = tl_bag_cursor(&copy);
    REQUIRE(tl_unpack(&cursor, &packed) && cursor.at == cursor.end && tl_value_array(&packed, &again));
    REQUIRE(strcmp(again.dtype, array.dtype) == 0 && again.dimensions == array.dimensions && again.size == array.size);
    REQUIRE(memcmp(again.shape, array.shape, array.dimensions * sizeof *array.shape) == 0);
    REQUIRE(memcmp(again.data, array.data, array.size) == 0);
}

// Value by value, every step stays in the bag, and the search for surface IDs misses none.
static void walk(const struct tl_bag *bag)
{
    struct tl_cursor cursor = tl_bag_cursor(bag), surfaces = tl_bag_surfaces(bag);
    struct tl_value value;
    struct tl_surface_id expected, found;
    for (const unsigned char *before = cursor.at; tl_unpack(&cursor, &value); before = cursor.at) {
        REQUIRE(cursor.at > before && cursor.at <= cursor.end);
        if (value.type >= TL_TEXT)
            REQUIRE(lies_within(bag, value.data, value.size));
        struct tl_array_preface preface;
        if (tl_value_prefaced_array(&value, &preface, &(struct tl_array){0}) && preface.fields)
            REQUIRE(lies_within(bag, preface.fields, preface.fields_size));
        if (value.type == TL_TEXT ? tl_surface_id_parse(value.data, value.size, &expected)
                                  : tl_surface_id_parse(preface.surface_id, strlen(preface.surface_id), &expected))
            REQUIRE(tl_bag_next_surface(&surfaces, &found) && found.slot == expected.slot &&
                    found.code == expected.code);
        check_array(bag, &value);
    }
    REQUIRE(!tl_bag_next_surface(&surfaces, &found));
}

static bool has_bytes(const struct tl_value *value, enum tl_type type, const char *data, size_t size)
{
    return value->type == type && value->size == size && (!size || memcmp(value->data, data, size) == 0);
}

static bool agrees(struct tl_cursor *cursor, const msgpack_object *object)
{
    struct tl_value value;
    const msgpack_object_union *via = &object->via;
    REQUIRE(tl_unpack(cursor, &value));
    switch (object->type) {
    case MSGPACK_OBJECT_NIL:
        return value.type == TL_NIL;
    case MSGPACK_OBJECT_BOOLEAN:
        return value.type == TL_BOOL && value.boolean == via->boolean;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return value.type == (via->u64 > INT64_MAX ? TL_UINT : TL_INT) && value.big_integer == via->u64;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return value.type == TL_INT && value.integer == via->i64;
    case MSGPACK_OBJECT_STR:
        return has_bytes(&value, TL_TEXT, via->str.ptr, via->str.size);
    case MSGPACK_OBJECT_BIN:
        return has_bytes(&value, TL_BYTES, via->bin.ptr, via->bin.size);
    case MSGPACK_OBJECT_EXT:
        return has_bytes(&value, TL_EXTENSION, via->ext.ptr, via->ext.size) && value.extension == via->ext.type;
    case MSGPACK_OBJECT_ARRAY:
        for (size_t i = 0; i < via->array.size; i++)
            REQUIRE(agrees(cursor, &via->array.ptr[i]));
        return value.type == TL_LIST && value.count == via->array.size;
    case MSGPACK_OBJECT_MAP:
        for (size_t i = 0; i < via->map.size; i++)
            REQUIRE(agrees(cursor, &via->map.ptr[i].key) && agrees(cursor, &via->map.ptr[i].val));
        return value.type == TL_MAP && value.count == via->map.size;
    default:
        return value.type == TL_FLOAT && (value.real == via->f64 || (isnan(value.real) && isnan(via->f64)));
    }
}

// Only for whole values: msgpack-c allocates whatever a damaged one claims.
static void compare_with_msgpack(const struct tl_bag *bag, const unsigned char *end)
{
    msgpack_unpacked theirs;
    msgpack_unpacked_init(&theirs);
    size_t used = 0;
    msgpack_unpack_return result = msgpack_unpack_next(&theirs, (const char *)bag->data, bag->size, &used);
    struct tl_cursor cursor = tl_bag_cursor(bag);
    if (result != MSGPACK_UNPACK_NOMEM_ERROR) // its word for more than 32 levels
        REQUIRE(result == MSGPACK_UNPACK_SUCCESS && bag->data + used == end && agrees(&cursor, &theirs.data));
    msgpack_unpacked_destroy(&theirs);
}

static void check_json(const struct tl_bag *bag, const json_t *json)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add(&text, json);
    json_auto_t *parsed = require_json(&text);
    REQUIRE(json_object_size(parsed) == json_object_size(json));

    const char *key = NULL;
    json_t *member = NULL;
    struct tl_value value;
    json_object_foreach((json_t *)json, key, member) {
        bool may_be_mended = strchr(key, '?') || strstr(key, "\xEF\xBF\xBD");
        REQUIRE(tl_bag_get(bag, key, &value) || may_be_mended);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct tl_bag bag = {.data = (unsigned char *)data, .size = size};
    struct tl_cursor cursor = tl_bag_cursor(&bag);
    struct tl_value value;
    walk(&bag);
    if (tl_bag_get(&bag, "width", &value))
        REQUIRE(tl_bag_int(&bag, "width", 7) == (value.type == TL_INT ? value.integer : 7));

    bool is_whole = tl_unpack_skip(&cursor);
    if (is_whole)
        compare_with_msgpack(&bag, cursor.at);
    json_auto_t *json = tl_bag_to_json(&bag);
    REQUIRE(is_whole || !json);
    if (json)
        check_json(&bag, json);
    return 0;
}
