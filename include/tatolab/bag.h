// A bag is one message: a msgpack map with text keys. Packing and unpacking need no runtime, and work on any thread.
#ifndef TATOLAB_BAG_H
#define TATOLAB_BAG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api.h"

// The most that a map may take: 16 MiB, less the bag's header.
#define TL_BAG_MAX_SIZE ((size_t)16 * 1024 * 1024 - 76)
// How deep maps and lists may nest, the bag's own map included.
#define TL_BAG_MAX_DEPTH 128
#define TL_ARRAY_MAX_DIMENSIONS 64

// Starts zeroed and owns its bytes. Reuse one, and it stops allocating. No locking: threads may share one only to read.
struct tl_bag {
    unsigned char *data;
    size_t size;
    size_t capacity;
    // Packing passed TL_BAG_MAX_SIZE or ran out of memory. tl_write refuses such a bag, so packing needs no checks.
    bool overflowed;

    // Set by tl_read.
    bool follows_drop; // its link dropped the bag before it
    int64_t timestamp_ns;
    const char *source; // `node/port`, or `stream/node/port` from another stream. Lives as long as the context.
};

// Empties the bag and keeps its memory.
TL_API void tl_bag_clear(struct tl_bag *bag);
// Frees the bag's memory and leaves it as if zeroed.
TL_API void tl_bag_free(struct tl_bag *bag);

// An n-dimensional array in C order, as numpy has them.
struct tl_array {
    char dtype[32]; // numpy's `dtype.str`, such as "<f4"
    unsigned dimensions;
    uint64_t shape[TL_ARRAY_MAX_DIMENSIONS];
    const void *data; // borrowed; not aligned
    size_t size;      // in bytes
};

// Each call appends a copy of one value. Follow a map with `count` keys and values in turn, and a list with its items.
TL_API void tl_pack_map(struct tl_bag *bag, size_t count);
TL_API void tl_pack_list(struct tl_bag *bag, size_t count);
TL_API void tl_pack_nil(struct tl_bag *bag);
TL_API void tl_pack_bool(struct tl_bag *bag, bool value);
TL_API void tl_pack_int(struct tl_bag *bag, int64_t value);
TL_API void tl_pack_uint(struct tl_bag *bag, uint64_t value);
TL_API void tl_pack_float(struct tl_bag *bag, double value);
TL_API void tl_pack_text(struct tl_bag *bag, const char *text);
TL_API void tl_pack_text_n(struct tl_bag *bag, const char *text, size_t size);
TL_API void tl_pack_bytes(struct tl_bag *bag, const void *data, size_t size);
TL_API void tl_pack_array(struct tl_bag *bag, const struct tl_array *array);

enum tl_type {
    TL_NIL,
    TL_BOOL,
    TL_INT,
    TL_UINT, // only above INT64_MAX
    TL_FLOAT,
    TL_TEXT,
    TL_BYTES,
    TL_LIST,
    TL_MAP,
    TL_EXTENSION, // arrays are these: see tl_value_array
};

// One value. It borrows the bag's bytes, as a cursor does, until the bag is changed or freed.
struct tl_value {
    enum tl_type type;
    int8_t extension;
    union {
        bool boolean;
        int64_t integer;
        uint64_t big_integer;
        double real;
        size_t size;  // of text, bytes or an extension
        size_t count; // of a list's items or a map's pairs; never more than there are bytes left
    };
    const char *data; // of text, bytes or an extension. Text has no terminator, and may not be valid UTF-8.
};

// A position in packed bytes. Every step is bounds-checked and none allocates.
struct tl_cursor {
    const unsigned char *at;
    const unsigned char *end;
};

TL_API struct tl_cursor tl_bag_cursor(const struct tl_bag *bag);

// Takes the next value; after a list or a map the cursor is at its contents. False at the end or on damage.
TL_API bool tl_unpack(struct tl_cursor *cursor, struct tl_value *value);
// Steps over the next value and all that it contains.
TL_API bool tl_unpack_skip(struct tl_cursor *cursor);
// With the cursor at a map, moves it to the value under `key`. On false it has not moved.
TL_API bool tl_unpack_find(struct tl_cursor *cursor, const char *key);

// The value under a top-level key.
TL_API bool tl_bag_get(const struct tl_bag *bag, const char *key, struct tl_value *value);
// The integer under a top-level key, or `fallback` when there is none.
TL_API int64_t tl_bag_int(const struct tl_bag *bag, const char *key, int64_t fallback);

// False unless `value` is an array whose elements are in the bag: tl_array_open takes shared ones too. A structured
// array's dtype gives only the size of its records, such as "|V10". Whether its size fits its dtype and shape
// is for the caller to check.
TL_API bool tl_value_array(const struct tl_value *value, struct tl_array *array);

#endif
