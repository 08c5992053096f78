// Small helpers for the built-ins.
#pragma once

#include <tatolab/tatolab.h>

static inline void tl_put_int(struct tl_bag *bag, const char *key, int64_t value)
{
    tl_pack_text(bag, key);
    tl_pack_int(bag, value);
}

static inline void tl_put_text(struct tl_bag *bag, const char *key, const char *value)
{
    tl_pack_text(bag, key);
    tl_pack_text(bag, value);
}

// For logging only the 1st, 10th, 100th time and so on.
static inline bool tl_is_power_of_ten(uint64_t count)
{
    while (count >= 10 && count % 10 == 0)
        count /= 10;
    return count == 1;
}
