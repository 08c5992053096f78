// A bag's format, beyond what nodes see of it.
#pragma once

#include <jansson.h>

#include "base/address.h"
#include "base/bag.h"
#include "wire/array.h"

#define TL_BAG_HEADER_SIZE 76

// The header that precedes a bag's map. A ring keeps its parts, as the output's name is the same for every bag.
void tl_bag_header(unsigned char header[TL_BAG_HEADER_SIZE], const char *output, int64_t timestamp_ns, size_t size);

// A cursor for tl_bag_next_surface, which is already at its end for most bags that name no frame.
struct tl_cursor tl_bag_surfaces(const struct tl_bag *bag);
// The next text or shared array, at any depth, that has the form of a surface ID.
bool tl_bag_next_surface(struct tl_cursor *cursor, struct tl_surface_id *id);

// The bag as strict JSON, to be written by tl_json_add. Non-finite numbers become text; bytes and arrays are cut to
// a summary. NULL when the bag is damaged or too deep, or memory ran out.
json_t *tl_bag_to_json(const struct tl_bag *bag);
// Replaces what `bag` holds with a JSON object.
int tl_bag_from_json(struct tl_bag *bag, const json_t *object, struct tl_error *err);
