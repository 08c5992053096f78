// Allocation that draws on a reserve when memory runs out. A change to a running stream cannot be undone half way, and
// libuv aborts when it gets no memory. So the runtime finishes what it has begun from the reserve, and begins no new
// stream until it has that back. In a process that keeps no reserve these are libc's own. All is freed with `free`.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <tatolab/api.h>

// Sets the reserve aside, if that is not so yet. False when there is no memory for it.
bool tl_heap_keep_reserve(void);

void *tl_malloc(size_t size);
void *tl_calloc(size_t count, size_t size);
void *tl_realloc(void *memory, size_t size);
char *tl_strdup(const char *text);
TL_PRINTF(2, 0) int tl_vasprintf(char **text, const char *format, va_list arguments);
TL_PRINTF(2, 3) int tl_asprintf(char **text, const char *format, ...);
