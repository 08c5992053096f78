// src/base is what every folder may use: memory (heap, buffer, bag), files (fd, paths), text, names and addresses,
// errors, the clock, and the redactor (secrets). This header has the small macros.
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define TL_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define TL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TL_MAX(a, b) ((a) > (b) ? (a) : (b))

#define TL_KIB ((size_t)1024)
#define TL_MIB (1024 * TL_KIB)
#define TL_GIB (1024 * TL_MIB)

#define TL_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

// Walks a list that is linked through `next`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `item` is a name to declare
#define TL_EACH(item, first) for (__typeof__(&*(first)) item = (first); item; item = item->next)

// Adds `item` at the end of such a list, or takes it out.
#define TL_APPEND(list, item)                                                                                          \
    do {                                                                                                               \
        __typeof__(&(list)) end_ = &(list);                                                                            \
        while (*end_)                                                                                                  \
            end_ = &(*end_)->next;                                                                                     \
        *end_ = (item);                                                                                                \
    } while (0)

#define TL_REMOVE(list, item)                                                                                          \
    do {                                                                                                               \
        __typeof__(&(list)) at_ = &(list);                                                                             \
        while (*at_ && *at_ != (item))                                                                                 \
            at_ = &(*at_)->next;                                                                                       \
        if (*at_)                                                                                                      \
            *at_ = (item)->next;                                                                                       \
    } while (0)

static inline void tl_free_variable(void *variable)
{
    free(*(void **)variable);
}

// Frees a pointer when it goes out of scope.
#define TL_AUTO_FREE __attribute__((cleanup(tl_free_variable)))
