#include "shm/holds.h"

static struct tl_hold *item(const struct tl_holds *holds, size_t index)
{
    return &holds->items[(holds->first + index) & (holds->capacity - 1)];
}

static bool grow(struct tl_holds *holds)
{
    size_t capacity = holds->capacity ? 2 * holds->capacity : 32;
    struct tl_hold *items = calloc(capacity, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < holds->count; i++)
        items[i] = *item(holds, i);
    free(holds->items);
    holds->items = items;
    holds->first = 0;
    holds->capacity = capacity;
    return true;
}

bool tl_holds_add(struct tl_holds *holds, uint64_t bag, struct tl_frame *frame)
{
    if (holds->count == holds->capacity && !grow(holds)) {
        tl_holder_release(frame);
        return false;
    }
    holds->bags += !holds->count || item(holds, holds->count - 1)->bag != bag;
    *item(holds, holds->count++) = (struct tl_hold){bag, frame};
    return true;
}

void tl_holds_pop(struct tl_holds *holds)
{
    for (uint64_t bag = tl_holds_oldest(holds); holds->count && tl_holds_oldest(holds) == bag; holds->count--) {
        tl_holder_release(item(holds, 0)->frame);
        holds->first = (holds->first + 1) & (holds->capacity - 1);
    }
    holds->bags--;
}

void tl_holds_clear(struct tl_holds *holds)
{
    while (holds->count)
        tl_holds_pop(holds);
}

void tl_holds_free(struct tl_holds *holds)
{
    free(holds->items);
    *holds = (struct tl_holds){0};
}
