#include "base/bag.h"

#include "base/util.h"

bool tl_bag_reserve(struct tl_bag *bag, size_t size)
{
    if (size <= bag->capacity)
        return true;
    size_t capacity = TL_MAX(size, TL_MIN(2 * bag->capacity + 256, TL_BAG_MAX_SIZE));
    unsigned char *data = realloc(bag->data, capacity);
    if (!data)
        return false;
    bag->data = data;
    bag->capacity = capacity;
    return true;
}

void tl_bag_clear(struct tl_bag *bag)
{
    bag->size = 0;
    bag->overflowed = false;
}

void tl_bag_free(struct tl_bag *bag)
{
    free(bag->data);
    *bag = (struct tl_bag){0};
}
