// Memory that a shader sees as a row of RGBA8 texels. Not an image, since a driver pads an image's rows as it likes.
#pragma once

#include "gpu/device.h"

struct tl_gpu_buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    VkBufferView texels;
    size_t size;
    void *data; // where the CPU sees it
};

// These two leave `buffer` zeroed when they fail.
int tl_gpu_buffer_make(struct tl_device *device, struct tl_gpu_buffer *buffer, size_t size, struct tl_error *err);
// Borrows `pages`, which are whole and writable.
int tl_gpu_buffer_import(struct tl_device *device, struct tl_gpu_buffer *buffer, void *pages, size_t size,
                         struct tl_error *err);

// Accepts a zeroed buffer, and leaves one.
void tl_gpu_buffer_free(struct tl_device *device, struct tl_gpu_buffer *buffer);
