// Allocation that draws on a reserve when memory runs out. A change to a running stream cannot be undone half way, and
// libuv aborts without memory. So the runtime finishes a change from the reserve, and loads no stream until it has
// refilled it. Without a reserve these behave as libc's. Free with `free`.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <tatolab/api.h>

// Allocates the reserve unless it exists. False when out of memory.
bool tl_heap_keep_reserve(void);

void *tl_malloc(size_t size);
void *tl_calloc(size_t count, size_t size);
void *tl_realloc(void *memory, size_t size);
char *tl_strdup(const char *text);
TL_PRINTF(2, 0) int tl_vasprintf(char **text, const char *format, va_list arguments);
TL_PRINTF(2, 3) int tl_asprintf(char **text, const char *format, ...);
