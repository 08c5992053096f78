#include "base/heap.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

// Never touched, so it takes address space and no pages.
#define RESERVE_SIZE (8 * TL_MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *reserve;

bool tl_heap_keep_reserve(void)
{
    pthread_mutex_lock(&lock);
    reserve = reserve ? reserve : malloc(RESERVE_SIZE);
    bool is_kept = reserve != NULL;
    pthread_mutex_unlock(&lock);
    return is_kept;
}

// Retries even with no reserve left, as another thread may just have freed it. The lock keeps a third thread from
// allocating it again meanwhile.
#define WITH_RESERVE(result, has_failed, call)                                                                         \
    do {                                                                                                               \
        (result) = (call);                                                                                             \
        if (has_failed) {                                                                                              \
            pthread_mutex_lock(&lock);                                                                                 \
            free(reserve);                                                                                             \
            reserve = NULL;                                                                                            \
            (result) = (call);                                                                                         \
            pthread_mutex_unlock(&lock);                                                                               \
        }                                                                                                              \
    } while (0)

void *tl_malloc(size_t size)
{
    void *memory;
    WITH_RESERVE(memory, !memory, malloc(size));
    return memory;
}

void *tl_calloc(size_t count, size_t size)
{
    void *memory;
    WITH_RESERVE(memory, !memory, calloc(count, size));
    return memory;
}

void *tl_realloc(void *memory, size_t size)
{
    void *moved;
    WITH_RESERVE(moved, !moved && size, realloc(memory, size));
    return moved;
}

char *tl_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = tl_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

TL_PRINTF(2, 0) static int print(char **text, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int size = vasprintf(text, format, copy);
    va_end(copy);
    return size;
}

int tl_vasprintf(char **text, const char *format, va_list arguments)
{
    int size;
    WITH_RESERVE(size, size < 0, print(text, format, arguments));
    return size;
}

int tl_asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = tl_vasprintf(text, format, arguments);
    va_end(arguments);
    return size;
}
