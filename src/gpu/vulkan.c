#include "gpu/vulkan.h"

#include <dlfcn.h>

static const char *explain(VkResult result)
{
    switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
        return "out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
        return "the GPU is out of memory";
    case VK_ERROR_DEVICE_LOST:
        return "the GPU was reset or removed. An effect that loops for too long can cause that";
    case VK_ERROR_LAYER_NOT_PRESENT:
        return "a layer in VK_INSTANCE_LAYERS is not installed";
    default:
        return "the driver refused";
    }
}

int tl_vulkan_check(VkResult result, const char *doing, struct tl_error *err)
{
    return result >= VK_SUCCESS ? 0 : tl_fail(err, "cannot %s: %s (VkResult %d)", doing, explain(result), result);
}

int tl_vulkan_fail_absent(struct tl_error *err, const char *why)
{
    return tl_fail(err,
                   "no Vulkan device can run GPU effects: %s. Install your GPU's Vulkan driver, or run them on the CPU "
                   "with `sudo apt install mesa-vulkan-drivers`",
                   why);
}

static VkBool32 log_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT type,
                            const VkDebugUtilsMessengerCallbackDataEXT *data, void *self)
{
    (void)type;
    const struct tl_vulkan *vk = self;
    bool is_error = severity & VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
    vk->log.write(vk->log.ctx, is_error ? TL_ERROR : TL_WARN, "Vulkan: %s", data->pMessage);
    return VK_FALSE;
}

int tl_vulkan_open(struct tl_vulkan *vk, struct tl_error *err)
{
    // Never closed: drivers leave threads and exit handlers behind.
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    PFN_vkGetInstanceProcAddr find = loader ? (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr") : NULL;
    if (!find)
        return tl_vulkan_fail_absent(err, "libvulkan.so.1, from the package libvulkan1, cannot be loaded");

    // Not the general messages: those are the loader's, about every driver that has no hardware here.
    VkDebugUtilsMessengerCreateInfoEXT messenger = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = log_message,
        .pUserData = vk,
    };
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "tatolab",
                                     .apiVersion = VK_API_VERSION_1_1};
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, &messenger, .pApplicationInfo = &application,
                                 .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
    VkInstance instance = VK_NULL_HANDLE;
    VkResult result = ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(&info, NULL, &instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
        return tl_vulkan_fail_absent(err, "no driver was found");
    if (tl_vulkan_check(result, "start Vulkan", err) < 0)
        return -1;

    vk->instance = instance;
#define LOAD(name) vk->name = (PFN_vk##name)find(instance, "vk" #name);
    TL_VULKAN_FUNCTIONS(LOAD)
    return tl_vulkan_check(vk->CreateDebugUtilsMessengerEXT(instance, &messenger, NULL, &vk->messenger),
                           "listen to Vulkan's messages", err);
}

void tl_vulkan_close(struct tl_vulkan *vk)
{
    if (!vk->instance)
        return;
    vk->DestroyDebugUtilsMessengerEXT(vk->instance, vk->messenger, NULL);
    vk->DestroyInstance(vk->instance, NULL);
}
