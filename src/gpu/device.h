// The best Vulkan device of the machine, and one queue on it. One thread at a time.
#pragma once

#include "gpu/vulkan.h"

struct tl_device {
    struct tl_vulkan vk;
    VkDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    bool can_import; // any whole pages of this process's memory
    bool is_lost;

    VkQueue queue;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkFence fence;
};

// `device` starts zeroed, and must not move.
int tl_device_open(struct tl_device *device, struct tl_gpu_log log, struct tl_error *err);
// Also after a failed open.
void tl_device_close(struct tl_device *device);

// Starts recording `commands` afresh.
int tl_device_begin(struct tl_device *device, struct tl_error *err);
// Runs them, and returns once the CPU can see what they wrote.
int tl_device_run(struct tl_device *device, struct tl_error *err);
