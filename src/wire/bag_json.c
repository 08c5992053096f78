// Bags as JSON, for people: `tap --decode` and a log record's attributes.
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "wire/bag.h"
#include "wire/element.h"
#include "wire/json.h"

#define BYTES_SHOWN ((size_t)256)
#define ELEMENTS_SHOWN ((size_t)16)

static json_t *bytes_to_json(const char *data, size_t size)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_base64_add(&text, data, TL_MIN(size, BYTES_SHOWN));
    return json_pack("{sIss}", "$bytes", (json_int_t)size, "base64", tl_buffer_text(&text));
}

// `dtype` is a byte order, a kind and a size.
static json_t *element_to_json(const char *dtype, const unsigned char *at, size_t size)
{
    uint64_t bits = tl_element_bits(dtype, at), sign = UINT64_C(1) << (8 * size - 1);
    switch (dtype[1]) {
    case 'b':
        return json_boolean(bits);
    case 'u':
        return tl_json_unsigned(bits);
    case 'i':
        return json_integer((json_int_t)((bits ^ sign) - sign));
    default:
        return tl_json_real(tl_element_value(dtype, at));
    }
}

static json_t *array_to_json(const struct tl_array *array)
{
    json_t *shape = json_array();
    for (size_t i = 0; i < array->dimensions; i++)
        json_array_append_new(shape, tl_json_unsigned(array->shape[i]));

    size_t size = tl_element_size(array->dtype);
    if (!size)
        return json_pack("{sososo}", "dtype", tl_json_text(array->dtype), "shape", shape, "values",
                         bytes_to_json(array->data, array->size));

    json_t *values = json_array();
    for (size_t i = 0; i < TL_MIN(array->size / size, ELEMENTS_SHOWN); i++)
        json_array_append_new(values,
                              element_to_json(array->dtype, (const unsigned char *)array->data + i * size, size));
    char kind = array->dtype[1], name[16] = "bool";
    if (kind != 'b')
        snprintf(name, sizeof name, "%s%zu", kind == 'f' ? "float" : kind == 'i' ? "int" : "uint", 8 * size);
    return json_pack("{sssoso}", "dtype", name, "shape", shape, "values", values);
}

static json_t *extension_to_json(const struct tl_value *value)
{
    struct tl_array_preface preface;
    struct tl_array array;
    if (!tl_value_prefaced_array(value, &preface, &array))
        return json_pack("{siso}", "$extension", value->extension, "data", bytes_to_json(value->data, value->size));
    if (*preface.surface_id) {
        array.data = "";
        array.size = 0;
    }
    json_t *shown = array_to_json(&array);
    if (*preface.surface_id) {
        json_object_del(shown, "values"); // they are not in the bag
        json_object_set_new(shown, "surface_id", tl_json_text(preface.surface_id));
    }
    json_auto_t *fields = json_loadb(preface.fields ? preface.fields : "", preface.fields_size, 0, NULL);
    json_object_set(shown, "fields", json_object_get(fields, "names"));
    return shown;
}

static json_t *next_to_json(struct tl_cursor *cursor, int depth);

static json_t *list_to_json(struct tl_cursor *cursor, size_t count, int depth)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(list, next_to_json(cursor, depth)) < 0)
            return NULL;
    return json_incref(list);
}

static json_t *map_to_json(struct tl_cursor *cursor, size_t count, int depth)
{
    json_auto_t *map = json_object();
    TL_AUTO_BUFFER struct tl_buffer name = {0};
    for (size_t i = 0; i < count; i++) {
        struct tl_value key;
        if (!tl_unpack(cursor, &key) || key.type != TL_TEXT)
            return NULL;
        tl_buffer_clear(&name);
        tl_text_add_valid(&name, key.data, key.size);
        // Jansson could not parse such a key back.
        for (size_t at = 0; at < name.size; at++)
            if (!name.data[at])
                name.data[at] = '?';
        if (json_object_set_new_nocheck(map, tl_buffer_text(&name), next_to_json(cursor, depth)) < 0)
            return NULL;
    }
    return json_incref(map);
}

static json_t *next_to_json(struct tl_cursor *cursor, int depth)
{
    struct tl_value value;
    if (!tl_unpack(cursor, &value))
        return NULL;
    switch (value.type) {
    case TL_NIL:
        return json_null();
    case TL_BOOL:
        return json_boolean(value.boolean);
    case TL_INT:
        return json_integer(value.integer);
    case TL_UINT:
        return tl_json_unsigned(value.big_integer);
    case TL_FLOAT:
        return tl_json_real(value.real);
    case TL_TEXT:
        return tl_json_text_n(value.data, value.size);
    case TL_BYTES:
        return bytes_to_json(value.data, value.size);
    case TL_LIST:
        return depth < TL_BAG_MAX_DEPTH ? list_to_json(cursor, value.count, depth + 1) : NULL;
    case TL_MAP:
        return depth < TL_BAG_MAX_DEPTH ? map_to_json(cursor, value.count, depth + 1) : NULL;
    default:
        return extension_to_json(&value);
    }
}

json_t *tl_bag_to_json(const struct tl_bag *bag)
{
    struct tl_cursor cursor = tl_bag_cursor(bag);
    struct tl_value map;
    json_auto_t *json = tl_unpack(&cursor, &map) && map.type == TL_MAP ? map_to_json(&cursor, map.count, 1) : NULL;
    // Bytes left over mean a wrong count, which showing only the map would hide.
    return cursor.at == cursor.end ? json_incref(json) : NULL;
}

// False when it nests too deep.
static bool pack_json(struct tl_bag *bag, json_t *value, int depth)
{
    const char *key = NULL;
    size_t size = 0;
    json_t *item = NULL;
    bool fits = depth < TL_BAG_MAX_DEPTH || !(json_is_object(value) || json_is_array(value));
    if (json_is_object(value)) {
        tl_pack_map(bag, json_object_size(value));
        json_object_keylen_foreach(value, key, size, item) {
            tl_pack_text_n(bag, key, size);
            fits = fits && pack_json(bag, item, depth + 1);
        }
    } else if (json_is_array(value)) {
        tl_pack_list(bag, json_array_size(value));
        json_array_foreach(value, size, item)
            fits = fits && pack_json(bag, item, depth + 1);
    } else if (json_is_string(value)) {
        tl_pack_text_n(bag, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        tl_pack_int(bag, json_integer_value(value));
    } else if (json_is_real(value)) {
        tl_pack_float(bag, json_real_value(value));
    } else if (json_is_boolean(value)) {
        tl_pack_bool(bag, json_is_true(value));
    } else {
        tl_pack_nil(bag);
    }
    return fits;
}

int tl_bag_from_json(struct tl_bag *bag, const json_t *object, struct tl_error *err)
{
    tl_bag_clear(bag);
    if (!json_is_object(object))
        return tl_fail(err, "a bag is a JSON object, as in {\"gain\": 2}");
    return pack_json(bag, (json_t *)object, 0) ? 0 : tl_fail(err, "the bag nests deeper than %d", TL_BAG_MAX_DEPTH);
}
