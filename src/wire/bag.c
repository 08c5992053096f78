#include "wire/bag.h"

#include <endian.h>
#include <string.h>

void tl_bag_header(unsigned char header[TL_BAG_HEADER_SIZE], const char *output, int64_t timestamp_ns, size_t size)
{
    size_t length = strnlen(output, TL_NAME_SIZE - 1);
    memset(header, 0, TL_NAME_SIZE);
    header[0] = (unsigned char)length;
    memcpy(header + 1, output, length);
    memcpy(header + 64, &(uint64_t){htole64((uint64_t)timestamp_ns)}, 8);
    memcpy(header + 72, &(uint32_t){htole32((uint32_t)size)}, 4);
}

struct tl_cursor tl_bag_surfaces(const struct tl_bag *bag)
{
    struct tl_cursor cursor = tl_bag_cursor(bag);
    if (bag->size && !memchr(bag->data, '#', bag->size))
        cursor.at = cursor.end;
    return cursor;
}

static bool is_shared_array(const struct tl_value *value, struct tl_surface_id *id)
{
    struct tl_array_preface preface;
    struct tl_array array;
    return tl_value_prefaced_array(value, &preface, &array) &&
           tl_surface_id_parse(preface.surface_id, strlen(preface.surface_id), id);
}

bool tl_bag_next_surface(struct tl_cursor *cursor, struct tl_surface_id *id)
{
    struct tl_value value;
    while (tl_unpack(cursor, &value))
        if (value.type == TL_TEXT ? tl_surface_id_parse(value.data, value.size, id)
                                  : value.type == TL_EXTENSION && is_shared_array(&value, id))
            return true;
    return false;
}
