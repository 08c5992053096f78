#include "web/extremes.h"

#include <math.h>

static bool enter(struct tl_cursor *cursor, const json_t *step)
{
    if (json_is_string(step))
        return tl_unpack_find(cursor, json_string_value(step));
    struct tl_value list;
    json_int_t index = json_integer_value(step);
    bool is_there = tl_unpack(cursor, &list) && list.type == TL_LIST && index >= 0 && (uint64_t)index < list.count;
    while (is_there && index--)
        is_there = tl_unpack_skip(cursor);
    return is_there;
}

// NaN when there is none.
static double number_at(const struct tl_bag *bag, const json_t *path)
{
    struct tl_cursor cursor = tl_bag_cursor(bag);
    struct tl_value value;
    for (size_t i = 0; i < json_array_size(path); i++)
        if (!enter(&cursor, json_array_get(path, i)))
            return (double)NAN;
    if (!tl_unpack(&cursor, &value))
        return (double)NAN;
    return value.type == TL_FLOAT  ? value.real
           : value.type == TL_INT  ? (double)value.integer
           : value.type == TL_BOOL ? (double)value.boolean
                                   : (double)NAN;
}

void tl_extremes_add(struct tl_extremes *self, const struct tl_bag *bag)
{
    double number = number_at(bag, self->path);
    self->bags++;
    if (!isfinite(number))
        return;
    if (!self->found || number < self->low) {
        self->low = number;
        self->low_ns = bag->timestamp_ns;
    }
    if (!self->found || number > self->high) {
        self->high = number;
        self->high_ns = bag->timestamp_ns;
    }
    self->found++;
}

json_t *tl_extremes_take(struct tl_extremes *self)
{
    json_t *points = json_array();
    if (self->found) {
        json_array_append_new(points, json_pack("[If]", (json_int_t)self->low_ns, self->low));
        json_array_insert_new(points, self->low_ns <= self->high_ns,
                              json_pack("[If]", (json_int_t)self->high_ns, self->high));
    }
    *self = (struct tl_extremes){self->path};
    return points;
}
