// The memory of a bag, which both the packer and the ring fill.
#pragma once

#include <tatolab/bag.h>

// Makes the capacity at least `size`. False when out of memory.
bool tl_bag_reserve(struct tl_bag *bag, size_t size);

#define TL_AUTO_BAG __attribute__((cleanup(tl_bag_free)))
