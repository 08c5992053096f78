// A growing string of bytes. Running out of memory is remembered, so a run of appends needs one check at its end.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <tatolab/api.h>

// Starts zeroed. Once anything was added, `data` ends with a NUL that `size` does not count.
struct tl_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void tl_buffer_add(struct tl_buffer *buffer, const void *data, size_t size);
void tl_buffer_add_text(struct tl_buffer *buffer, const char *text);
void tl_buffer_printf(struct tl_buffer *buffer, const char *format, ...) TL_PRINTF(2, 3);

// Room for `size` more bytes, or NULL. tl_buffer_resize then says how far they were filled.
char *tl_buffer_reserve(struct tl_buffer *buffer, size_t size);
void tl_buffer_resize(struct tl_buffer *buffer, size_t size);

// Drops the first `size` bytes.
void tl_buffer_consume(struct tl_buffer *buffer, size_t size);
// Empties the buffer, forgets a failure and keeps the memory.
void tl_buffer_clear(struct tl_buffer *buffer);
void tl_buffer_free(struct tl_buffer *buffer);

// Never NULL.
const char *tl_buffer_text(const struct tl_buffer *buffer);

#define TL_AUTO_BUFFER __attribute__((cleanup(tl_buffer_free)))
