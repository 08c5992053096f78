// Packing, by msgpack-c with a bag as its buffer.
#include <string.h>

#include <msgpack/pack.h>

#include "base/bag.h"
#include "wire/bag.h"

// Out of line, so that the packers that call it need no registers saved.
__attribute__((noinline, cold)) static void grow_and_append(struct tl_bag *bag, const void *data, size_t size)
{
    if (size > TL_BAG_MAX_SIZE - bag->size || !tl_bag_reserve(bag, bag->size + size))
        bag->overflowed = true;
    if (bag->overflowed)
        return;
    memcpy(bag->data + bag->size, data, size);
    bag->size += size;
}

static inline int append(struct tl_bag *bag, const void *data, size_t size)
{
    if (size > bag->capacity - bag->size) {
        grow_and_append(bag, data, size);
    } else if (size) {
        bag->size += size;
        memcpy(bag->data + bag->size - size, data, size);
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

__attribute__((noinline)) static void pack_any_text(struct tl_bag *bag, const char *text, size_t size)
{
    msgpack_pack_str(PACKER(bag), size);
    append(bag, text, size);
}

void tl_pack_text_n(struct tl_bag *bag, const char *text, size_t size)
{
    // Nearly every key is a "fixstr", whose one byte of header holds its size.
    if (!size || size >= 32 || size >= bag->capacity - bag->size) {
        pack_any_text(bag, text, size);
        return;
    }
    unsigned char *at = bag->data + bag->size;
    bag->size += 1 + size;
    *at = (unsigned char)(0xA0 | size);
    memcpy(at + 1, text, size);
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

static void append_number(struct tl_bag *bag, uint64_t number, size_t size)
{
    append(bag, &(uint64_t){htole64(number)}, size);
}

void tl_pack_prefaced_array(struct tl_bag *bag, const struct tl_array_preface *preface, const struct tl_array *array)
{
    if (array->dimensions > TL_ARRAY_MAX_DIMENSIONS) {
        bag->overflowed = true;
        return;
    }
    size_t id_size = strnlen(preface->surface_id, sizeof preface->surface_id - 1);
    size_t dtype_size = strnlen(array->dtype, sizeof array->dtype - 1), data_size = id_size ? 0 : array->size;
    size_t preface_size = id_size || preface->fields_size ? 14 + id_size + preface->fields_size : 0;
    msgpack_pack_ext(PACKER(bag), preface_size + 2 + dtype_size + array->dimensions * sizeof(uint64_t) + data_size,
                     preface_size ? TL_PREFACED_ARRAY_EXTENSION : TL_ARRAY_EXTENSION);
    if (preface_size) {
        append_number(bag, id_size, 1);
        append(bag, preface->surface_id, id_size);
        append_number(bag, preface->offset, 4);
        append_number(bag, preface->size, 4);
        append_number(bag, preface->is_copy, 1);
        append_number(bag, preface->fields_size, 4);
        append(bag, preface->fields, preface->fields_size);
    }
    append_number(bag, dtype_size, 1);
    append(bag, array->dtype, dtype_size);
    append_number(bag, array->dimensions, 1);
    for (size_t i = 0; i < array->dimensions; i++)
        append_number(bag, array->shape[i], 8);
    append(bag, array->data, data_size);
}

void tl_pack_array(struct tl_bag *bag, const struct tl_array *array)
{
    tl_pack_prefaced_array(bag, &(struct tl_array_preface){0}, array);
}
