// Shared memory is a sparse, sealed memfd: it costs only what is touched, and goes with its last user.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <tatolab/error.h>

#define TL_CACHE_LINE 64

// Returns the descriptor, or -1. `name` shows in /proc.
int tl_memory_create(const char *name, size_t size, struct tl_error *err);

// Maps a part of it, or returns NULL. The descriptor may be closed afterwards.
void *tl_memory_map(int fd, size_t offset, size_t size, bool writable, struct tl_error *err);
// Accepts NULL.
void tl_memory_unmap(const void *memory, size_t size);

// Creates and maps at once. On failure `*fd` is -1.
void *tl_memory_new(const char *name, size_t size, int *fd, struct tl_error *err);
