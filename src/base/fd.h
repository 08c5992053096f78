// Descriptors, files and folders.
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include <tatolab/error.h>

#include "base/buffer.h"

// Closes `*fd` unless it is negative, and sets it to -1. Preserves errno.
void tl_close(int *fd);

#define TL_AUTO_CLOSE __attribute__((cleanup(tl_close)))

static inline int tl_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

// These two return 0, or -1 with errno set.
int tl_write_all(int fd, const void *data, size_t size);
// Appends the rest of `fd`; EFBIG past `limit` bytes.
int tl_read_all(int fd, struct tl_buffer *out, size_t limit);

int tl_read_file(const char *path, struct tl_buffer *out, size_t limit, struct tl_error *err);

// Replaces a file atomically, with mode 0600.
int tl_replace_file(const char *path, const void *data, size_t size, struct tl_error *err);

// Makes a folder and its missing parents.
int tl_make_folders(const char *path, mode_t mode, struct tl_error *err);
