#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "base/util.h"

char *tl_buffer_reserve(struct tl_buffer *buffer, size_t size)
{
    if (buffer->failed)
        return NULL;
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity) {
        size_t capacity = TL_MAX(needed, 2 * buffer->capacity + 64);
        char *data = tl_realloc(buffer->data, capacity);
        buffer->failed = !data;
        if (!data)
            return NULL;
        data[buffer->size] = '\0';
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void tl_buffer_resize(struct tl_buffer *buffer, size_t size)
{
    buffer->size = size;
    if (buffer->data)
        buffer->data[size] = '\0';
}

void tl_buffer_add(struct tl_buffer *buffer, const void *data, size_t size)
{
    char *room = tl_buffer_reserve(buffer, size);
    if (!room || !size)
        return;
    memcpy(room, data, size);
    tl_buffer_resize(buffer, buffer->size + size);
}

void tl_buffer_add_text(struct tl_buffer *buffer, const char *text)
{
    tl_buffer_add(buffer, text, strlen(text));
}

void tl_buffer_printf(struct tl_buffer *buffer, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = tl_vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    tl_buffer_add(buffer, text, (size_t)size);
    free(text);
}

void tl_buffer_consume(struct tl_buffer *buffer, size_t size)
{
    if (!size)
        return;
    memmove(buffer->data, buffer->data + size, buffer->size - size);
    tl_buffer_resize(buffer, buffer->size - size);
}

void tl_buffer_clear(struct tl_buffer *buffer)
{
    tl_buffer_resize(buffer, 0);
    buffer->failed = false;
}

void tl_buffer_free(struct tl_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct tl_buffer){0};
}

const char *tl_buffer_text(const struct tl_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}
