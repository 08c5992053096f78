// Packing, by msgpack-c with a bag as its buffer.
#include <string.h>

#include <msgpack/pack.h>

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

static inline int on_write(void *bag, const char *data, size_t size)
{
    return append(bag, data, size);
}

// The packer is all inline functions, so with a constant callback no call is left.
#define PACKER(bag) (&(msgpack_packer){bag, on_write})

void tl_pack_map(struct tl_bag *bag, size_t count)
{
    msgpack_pack_map(PACKER(bag), count);
}

void tl_pack_list(struct tl_bag *bag, size_t count)
{
    msgpack_pack_array(PACKER(bag), count);
}

void tl_pack_nil(struct tl_bag *bag)
{
    msgpack_pack_nil(PACKER(bag));
}

void tl_pack_bool(struct tl_bag *bag, bool value)
{
    if (value)
        msgpack_pack_true(PACKER(bag));
    else
        msgpack_pack_false(PACKER(bag));
}

void tl_pack_int(struct tl_bag *bag, int64_t value)
{
    msgpack_pack_int64(PACKER(bag), value);
}

void tl_pack_uint(struct tl_bag *bag, uint64_t value)
{
    msgpack_pack_uint64(PACKER(bag), value);
}

void tl_pack_float(struct tl_bag *bag, double value)
{
    msgpack_pack_double(PACKER(bag), value);
}

void tl_pack_text_n(struct tl_bag *bag, const char *text, size_t size)
{
    msgpack_pack_str(PACKER(bag), size);
    append(bag, text, size);
}

void tl_pack_text(struct tl_bag *bag, const char *text)
{
    tl_pack_text_n(bag, text, strlen(text));
}

void tl_pack_bytes(struct tl_bag *bag, const void *data, size_t size)
{
    msgpack_pack_bin(PACKER(bag), size);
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
    size_t size = 2 + dtype_size + dimensions * sizeof(uint64_t) + array->size;
    msgpack_pack_ext(PACKER(bag), size, TL_ARRAY_EXTENSION);
    append(bag, &dtype_size, 1);
    append(bag, array->dtype, dtype_size);
    append(bag, &dimensions, 1);
    for (size_t i = 0; i < dimensions; i++)
        append(bag, &(uint64_t){htole64(array->shape[i])}, sizeof(uint64_t));
    append(bag, array->data, array->size);
}
