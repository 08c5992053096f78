#include "wire/array.h"

#include <endian.h>
#include <string.h>

static const unsigned char *take(struct tl_cursor *cursor, size_t size)
{
    const unsigned char *at = cursor->at;
    cursor->at = at && size <= (size_t)(cursor->end - at) ? at + size : NULL;
    return cursor->at ? at : NULL;
}

// 0 once the cursor has run out, which leaves it NULL.
static uint64_t take_number(struct tl_cursor *cursor, size_t size)
{
    uint64_t number = 0;
    const unsigned char *at = take(cursor, size);
    if (at)
        memcpy(&number, at, size);
    return le64toh(number);
}

static bool take_text(struct tl_cursor *cursor, char *text, size_t room)
{
    size_t size = take_number(cursor, 1);
    const unsigned char *at = take(cursor, size);
    if (!at || size >= room)
        return false;
    memcpy(text, at, size);
    text[size] = '\0';
    return true;
}

static bool take_preface(struct tl_cursor *cursor, struct tl_array_preface *preface)
{
    if (!take_text(cursor, preface->surface_id, sizeof preface->surface_id))
        return false;
    preface->offset = (uint32_t)take_number(cursor, 4);
    preface->size = (uint32_t)take_number(cursor, 4);
    preface->is_copy = take_number(cursor, 1);
    preface->fields_size = take_number(cursor, 4);
    preface->fields = (const char *)take(cursor, preface->fields_size);
    return preface->fields;
}

static bool take_array(const struct tl_value *value, struct tl_array_preface *preface, struct tl_array *array)
{
    if (value->type != TL_EXTENSION)
        return false;
    struct tl_cursor cursor = {(const unsigned char *)value->data, (const unsigned char *)value->data + value->size};
    bool is_array = value->extension == TL_PREFACED_ARRAY_EXTENSION ? take_preface(&cursor, preface)
                                                                    : value->extension == TL_ARRAY_EXTENSION;
    if (!is_array || !take_text(&cursor, array->dtype, sizeof array->dtype))
        return false;
    array->dimensions = (unsigned)take_number(&cursor, 1);
    if (array->dimensions > TL_ARRAY_MAX_DIMENSIONS)
        return false;
    for (size_t i = 0; i < array->dimensions; i++)
        array->shape[i] = take_number(&cursor, 8);
    if (!cursor.at)
        return false;
    array->data = *preface->surface_id ? NULL : cursor.at;
    array->size = *preface->surface_id ? preface->size : (size_t)(cursor.end - cursor.at);
    return true;
}

bool tl_value_prefaced_array(const struct tl_value *value, struct tl_array_preface *preface, struct tl_array *array)
{
    struct tl_array_preface found = {0};
    bool is_array = take_array(value, &found, array);
    *preface = is_array ? found : (struct tl_array_preface){0};
    return is_array;
}

bool tl_value_array(const struct tl_value *value, struct tl_array *array)
{
    struct tl_array_preface preface;
    return tl_value_prefaced_array(value, &preface, array) && !*preface.surface_id;
}
