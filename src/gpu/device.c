#include "gpu/device.h"

#include <string.h>
#include <unistd.h>

#include "base/util.h"

static const VkPhysicalDeviceType best_first[] = {
    VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
    VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,  VK_PHYSICAL_DEVICE_TYPE_OTHER,
    VK_PHYSICAL_DEVICE_TYPE_CPU,
};

static bool find_compute_family(const struct tl_vulkan *vk, VkPhysicalDevice physical, uint32_t *family)
{
    VkQueueFamilyProperties families[16];
    uint32_t count = TL_LENGTH(families);
    vk->GetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (*family = 0; *family < count; ++*family)
        if (families[*family].queueFlags & VK_QUEUE_COMPUTE_BIT)
            return true;
    return false;
}

static bool has_extension(const struct tl_vulkan *vk, VkPhysicalDevice physical, const char *name)
{
    uint32_t count = 0;
    vk->EnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
    TL_AUTO_FREE VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
    if (!extensions || vk->EnumerateDeviceExtensionProperties(physical, NULL, &count, extensions) < 0)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(extensions[i].extensionName, name) == 0)
            return true;
    return false;
}

static bool imports_pages(const struct tl_vulkan *vk, VkPhysicalDevice physical)
{
    if (!has_extension(vk, physical, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME))
        return false;
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
    VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &host};
    vk->GetPhysicalDeviceProperties2(physical, &properties);
    return host.minImportedHostPointerAlignment <= (VkDeviceSize)getpagesize();
}

static int create(struct tl_device *device, VkPhysicalDevice physical, uint32_t *family, struct tl_error *err)
{
    const struct tl_vulkan *vk = &device->vk;
    if (device->properties.apiVersion < VK_API_VERSION_1_1 || !find_compute_family(vk, physical, family))
        return tl_fail(err, "it lacks Vulkan 1.1 or compute shaders");
    vk->GetPhysicalDeviceMemoryProperties(physical, &device->memory);
    device->can_import = imports_pages(vk, physical);

    const float priority = 1;
    const char *extension = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = *family,
                                     .queueCount = 1, .pQueuePriorities = &priority};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue, .enabledExtensionCount = device->can_import,
                               .ppEnabledExtensionNames = &extension};
    VkDevice handle = VK_NULL_HANDLE;
    if (tl_vulkan_check(vk->CreateDevice(physical, &info, NULL, &handle), "open it", err) < 0)
        return -1;
    device->handle = handle;
    return 0;
}

static int create_best(struct tl_device *device, uint32_t *family, struct tl_error *err)
{
    const struct tl_vulkan *vk = &device->vk;
    VkPhysicalDevice found[32];
    uint32_t count = TL_LENGTH(found);
    if (vk->EnumeratePhysicalDevices(vk->instance, &count, found) < 0 || count == 0)
        return tl_vulkan_fail_absent(err, "no driver found its hardware");

    for (size_t rank = 0; rank < TL_LENGTH(best_first); rank++) {
        for (uint32_t i = 0; i < count; i++) {
            vk->GetPhysicalDeviceProperties(found[i], &device->properties);
            if (device->properties.deviceType != best_first[rank])
                continue;
            struct tl_error why;
            if (create(device, found[i], family, &why) == 0)
                return 0;
            vk->log.write(vk->log.ctx, TL_WARN, "GPU effects pass over %s: %s", device->properties.deviceName,
                          why.message);
        }
    }
    return tl_vulkan_fail_absent(err, "each was passed over, and the log says why");
}

static VkResult prepare_queue(struct tl_device *device, uint32_t family)
{
    const struct tl_vulkan *vk = &device->vk;
    vk->GetDeviceQueue(device->handle, family, 0, &device->queue);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = family};
    VkResult result = vk->CreateCommandPool(device->handle, &pool, NULL, &device->command_pool);
    VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = device->command_pool, .commandBufferCount = 1};
    if (result == VK_SUCCESS)
        result = vk->AllocateCommandBuffers(device->handle, &commands, &device->commands);
    VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    return result == VK_SUCCESS ? vk->CreateFence(device->handle, &fence, NULL, &device->fence) : result;
}

int tl_device_open(struct tl_device *device, struct tl_gpu_log log, struct tl_error *err)
{
    uint32_t family = 0;
    device->vk.log = log;
    if (tl_vulkan_open(&device->vk, err) < 0 || create_best(device, &family, err) < 0 ||
        tl_vulkan_check(prepare_queue(device, family), "prepare the GPU's queue", err) < 0)
        return -1;
    bool is_cpu = device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    log.write(log.ctx, TL_INFO, "GPU effects run on %s%s", device->properties.deviceName,
              is_cpu ? ", on the CPU: Vulkan has no usable GPU here" : "");
    return 0;
}

void tl_device_close(struct tl_device *device)
{
    if (device->handle) {
        device->vk.DestroyFence(device->handle, device->fence, NULL);
        device->vk.DestroyCommandPool(device->handle, device->command_pool, NULL);
        device->vk.DestroyDevice(device->handle, NULL);
    }
    tl_vulkan_close(&device->vk);
}

int tl_device_begin(struct tl_device *device, struct tl_error *err)
{
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    return tl_vulkan_check(device->vk.BeginCommandBuffer(device->commands, &info), "start an effect", err);
}

int tl_device_run(struct tl_device *device, struct tl_error *err)
{
    const struct tl_vulkan *vk = &device->vk;
    VkMemoryBarrier written = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vk->CmdPipelineBarrier(device->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                           &written, 0, NULL, 0, NULL);
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                           .pCommandBuffers = &device->commands};
    VkResult result = vk->EndCommandBuffer(device->commands);
    if (result == VK_SUCCESS)
        result = vk->ResetFences(device->handle, 1, &device->fence);
    if (result == VK_SUCCESS)
        result = vk->QueueSubmit(device->queue, 1, &submit, device->fence);
    // No time limit: a GPU that was given up on could later write into a recycled frame.
    if (result == VK_SUCCESS)
        result = vk->WaitForFences(device->handle, 1, &device->fence, VK_TRUE, UINT64_MAX);
    device->is_lost = result != VK_SUCCESS;
    return tl_vulkan_check(result, "run an effect", err);
}
