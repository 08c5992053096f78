// How an array is packed. Numbers are little-endian.
#pragma once

#include <tatolab/bag.h>
#include <tatolab/frame.h>

// A msgpack extension: the dtype's length (1 byte), the dtype, the number of dimensions (1 byte), each dimension
// (8 bytes), then the elements.
#define TL_ARRAY_EXTENSION 1
// The same after a preface, for an array that is structured or lies in shared memory: the surface ID's length (1 byte),
// the ID, `offset` and `size` (4 bytes each), `is_copy` (1 byte), the length of `fields` (4 bytes), and `fields`.
#define TL_PREFACED_ARRAY_EXTENSION 2

struct tl_array_preface {
    char surface_id[TL_SURFACE_ID_SIZE]; // empty when the elements are in the bag
    uint32_t offset, size;               // of the elements in that frame
    bool is_copy;                        // an ordinary array, too large for a bag: a reader gets one of its own
    const char *fields;                  // JSON that describes a structured dtype, with no terminator
    size_t fields_size;
};

// With a surface ID, `array->data` is not read.
TL_API void tl_pack_prefaced_array(struct tl_bag *bag, const struct tl_array_preface *preface,
                                   const struct tl_array *array);
// For either extension. False for any other value. With a surface ID, `array->data` is NULL.
TL_API bool tl_value_prefaced_array(const struct tl_value *value, struct tl_array_preface *preface,
                                    struct tl_array *array);
