// Port addresses and surface IDs.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tatolab/error.h>
#include <tatolab/frame.h>

#include "base/name.h"

// `[[machine/]stream/]node/port`, every part cast. A part that was left out is empty.
struct tl_address {
    char machine[TL_NAME_SIZE];
    char stream[TL_NAME_SIZE];
    char node[TL_NAME_SIZE];
    char port[TL_NAME_SIZE];
};

#define TL_ADDRESS_SIZE (4 * TL_NAME_SIZE)

int tl_address_parse(const char *text, struct tl_address *address, struct tl_error *err);
// Returns `text`.
const char *tl_address_format(const struct tl_address *address, char text[TL_ADDRESS_SIZE]);

// The two numbers of a surface ID, `<slot>#<code>`. Only the frame pool can tell whether they name a frame.
struct tl_surface_id {
    uint32_t slot;
    uint64_t code;
};

// False unless all of `text` has that form. If a number is too large, the slot becomes one that no pool has.
bool tl_surface_id_parse(const char *text, size_t size, struct tl_surface_id *id);
void tl_surface_id_format(struct tl_surface_id id, char text[TL_SURFACE_ID_SIZE]);

// A frame in its pool: the slot in the high bits, and the slot's generation in the low. 0 is no frame.
typedef uint64_t tl_surface;

#define TL_GENERATION_BITS 40
#define TL_GENERATION_MASK ((UINT64_C(1) << TL_GENERATION_BITS) - 1)

static inline tl_surface tl_surface_make(uint32_t slot, uint64_t generation)
{
    return (uint64_t)slot << TL_GENERATION_BITS | generation;
}

static inline uint32_t tl_surface_slot(tl_surface surface)
{
    return (uint32_t)(surface >> TL_GENERATION_BITS);
}

static inline uint64_t tl_surface_generation(tl_surface surface)
{
    return surface & TL_GENERATION_MASK;
}
