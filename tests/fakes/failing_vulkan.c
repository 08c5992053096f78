// Stands before the real Vulkan loader, LOADER, as a GPU that fails: while the variable FAIL is "import" it refuses
// memory, and while it is "reset" it is lost.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

static PFN_vkAllocateMemory real_allocate;
static PFN_vkWaitForFences real_wait;

static bool fails(const char *how)
{
    const char *wanted = getenv("FAIL");
    return wanted && strcmp(wanted, how) == 0;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *callbacks,
                         VkDeviceMemory *memory)
{
    bool is_import = info->pNext != NULL;
    return is_import && fails("import") ? VK_ERROR_INVALID_EXTERNAL_HANDLE
                                        : real_allocate(device, info, callbacks, memory);
}

static VkResult wait_for(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
    VkResult result = real_wait(device, count, fences, all, timeout);
    return fails("reset") ? VK_ERROR_DEVICE_LOST : result;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name);

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
    PFN_vkGetInstanceProcAddr find = (PFN_vkGetInstanceProcAddr)dlsym(dlopen(LOADER, RTLD_NOW), __func__);
    PFN_vkVoidFunction real = find(instance, name);
    if (strcmp(name, "vkAllocateMemory") == 0) {
        real_allocate = (PFN_vkAllocateMemory)real;
        return (PFN_vkVoidFunction)allocate;
    }
    if (strcmp(name, "vkWaitForFences") == 0) {
        real_wait = (PFN_vkWaitForFences)real;
        return (PFN_vkVoidFunction)wait_for;
    }
    return real;
}
