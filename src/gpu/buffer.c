#include "gpu/buffer.h"

#include "base/util.h"

#define HOST_PAGES VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define COHERENT (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

// Cached if it can be: the CPU reads any other kind many times slower.
static bool find_memory_type(const struct tl_device *device, uint32_t allowed, uint32_t *type)
{
    static const VkMemoryPropertyFlags wanted[] = {COHERENT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, COHERENT};
    for (size_t i = 0; i < TL_LENGTH(wanted); i++)
        for (*type = 0; *type < device->memory.memoryTypeCount; ++*type)
            if (allowed >> *type & 1 && (device->memory.memoryTypes[*type].propertyFlags & wanted[i]) == wanted[i])
                return true;
    return false;
}

static VkResult allocate(struct tl_device *device, struct tl_gpu_buffer *buffer, void *pages)
{
    const struct tl_vulkan *vk = &device->vk;
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
    if (pages) {
        VkMemoryHostPointerPropertiesEXT host = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
        if (vk->GetMemoryHostPointerPropertiesEXT(device->handle, HOST_PAGES, pages, &host) < 0 ||
            needs.size > buffer->size)
            return VK_ERROR_INVALID_EXTERNAL_HANDLE;
        needs.memoryTypeBits &= host.memoryTypeBits;
    }
    VkImportMemoryHostPointerInfoEXT import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                               .handleType = HOST_PAGES, .pHostPointer = pages};
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, pages ? &import : NULL, needs.size};
    if (!find_memory_type(device, needs.memoryTypeBits, &info.memoryTypeIndex))
        return VK_ERROR_FEATURE_NOT_PRESENT;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    VkResult result = vk->AllocateMemory(device->handle, &info, NULL, &memory);
    if (result != VK_SUCCESS)
        return result;
    buffer->memory = memory;
    return vk->BindBufferMemory(device->handle, buffer->handle, memory, 0);
}

static VkResult create(struct tl_device *device, struct tl_gpu_buffer *buffer, void *pages, size_t size)
{
    const struct tl_vulkan *vk = &device->vk;
    *buffer = (struct tl_gpu_buffer){.size = size, .data = pages};
    VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                 .handleTypes = HOST_PAGES};
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, pages ? &external : NULL, .size = size,
                               .usage = VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT};
    VkResult result = vk->CreateBuffer(device->handle, &info, NULL, &buffer->handle);
    if (result != VK_SUCCESS) {
        buffer->handle = VK_NULL_HANDLE; // a call that fails leaves its output undefined
        return result;
    }
    result = allocate(device, buffer, pages);
    VkBufferViewCreateInfo view = {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO, .buffer = buffer->handle,
                                   .format = VK_FORMAT_R8G8B8A8_UNORM, .range = size};
    if (result == VK_SUCCESS)
        result = vk->CreateBufferView(device->handle, &view, NULL, &buffer->texels);
    if (result != VK_SUCCESS)
        buffer->texels = VK_NULL_HANDLE;
    else if (!pages)
        result = vk->MapMemory(device->handle, buffer->memory, 0, VK_WHOLE_SIZE, 0, &buffer->data);
    if (result != VK_SUCCESS)
        tl_gpu_buffer_free(device, buffer);
    return result;
}

int tl_gpu_buffer_make(struct tl_device *device, struct tl_gpu_buffer *buffer, size_t size, struct tl_error *err)
{
    return tl_vulkan_check(create(device, buffer, NULL, size), "get memory for an effect", err);
}

int tl_gpu_buffer_import(struct tl_device *device, struct tl_gpu_buffer *buffer, void *pages, size_t size,
                         struct tl_error *err)
{
    return tl_vulkan_check(create(device, buffer, pages, size), "import a frame", err);
}

void tl_gpu_buffer_free(struct tl_device *device, struct tl_gpu_buffer *buffer)
{
    if (buffer->size) {
        device->vk.DestroyBufferView(device->handle, buffer->texels, NULL);
        device->vk.DestroyBuffer(device->handle, buffer->handle, NULL);
        device->vk.FreeMemory(device->handle, buffer->memory, NULL);
    }
    *buffer = (struct tl_gpu_buffer){0};
}
