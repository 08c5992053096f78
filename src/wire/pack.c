// Packing, by msgpack-c's inline templates with a bag as their buffer.
#include <string.h>

#include <msgpack/pack_define.h>
#include <msgpack/timestamp.h>

#include "base/bag.h"
#include "wire/bag.h"

static bool grow(struct tl_bag *bag, size_t size)
{
    if (size > TL_BAG_MAX_SIZE - bag->size || !tl_bag_reserve(bag, bag->size + size))
        bag->overflowed = true;
    return !bag->overflowed;
}

static inline int append(struct tl_bag *bag, const void *data, size_t size)
{
    if (size && (size <= bag->capacity - bag->size || grow(bag, size))) {
        memcpy(bag->data + bag->size, data, size);
        bag->size += size;
    }
    return 0;
}

#define msgpack_pack_inline_func(name) __attribute__((unused)) static inline int put##name
#define msgpack_pack_inline_func_cint(name) msgpack_pack_inline_func(name)
#define msgpack_pack_inline_func_fixint(name) msgpack_pack_inline_func(_fix##name)
#define msgpack_pack_user struct tl_bag *
#define msgpack_pack_append_buffer(bag, data, size) return append(bag, data, size)
#include <msgpack/pack_template.h>

void tl_pack_map(struct tl_bag *bag, size_t count)
{
    put_map(bag, count);
}

void tl_pack_list(struct tl_bag *bag, size_t count)
{
    put_array(bag, count);
}

void tl_pack_nil(struct tl_bag *bag)
{
    put_nil(bag);
}

void tl_pack_bool(struct tl_bag *bag, bool value)
{
    if (value)
        put_true(bag);
    else
        put_false(bag);
}

void tl_pack_int(struct tl_bag *bag, int64_t value)
{
    put_int64(bag, value);
}

void tl_pack_uint(struct tl_bag *bag, uint64_t value)
{
    put_uint64(bag, value);
}

void tl_pack_float(struct tl_bag *bag, double value)
{
    put_double(bag, value);
}

void tl_pack_text_n(struct tl_bag *bag, const char *text, size_t size)
{
    put_str(bag, size);
    append(bag, text, size);
}

void tl_pack_text(struct tl_bag *bag, const char *text)
{
    tl_pack_text_n(bag, text, strlen(text));
}

void tl_pack_bytes(struct tl_bag *bag, const void *data, size_t size)
{
    put_bin(bag, size);
    append(bag, data, size);
}

void tl_pack_array(struct tl_bag *bag, const struct tl_array *array)
{
    if (array->dimensions > TL_ARRAY_MAX_DIMENSIONS) {
        bag->overflowed = true;
        return;
    }
    uint8_t dtype_size = (uint8_t)strnlen(array->dtype, sizeof array->dtype - 1);
    uint8_t dimensions = (uint8_t)array->dimensions;
    put_ext(bag, 2 + dtype_size + dimensions * sizeof(uint64_t) + array->size, TL_ARRAY_EXTENSION);
    append(bag, &dtype_size, 1);
    append(bag, array->dtype, dtype_size);
    append(bag, &dimensions, 1);
    for (size_t i = 0; i < dimensions; i++)
        append(bag, &(uint64_t){htole64(array->shape[i])}, sizeof(uint64_t));
    append(bag, array->data, array->size);
}
