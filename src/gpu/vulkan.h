// A Vulkan instance and its functions, from a loader that is opened at run time.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <tatolab/error.h>
#include <tatolab/log.h>

// clang-format off
#define TL_VULKAN_FUNCTIONS(X) \
    X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer) X(BindBufferMemory) \
    X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdDispatch) X(CmdPipelineBarrier) \
    X(CmdPushConstants) X(CreateBuffer) X(CreateBufferView) X(CreateCommandPool) X(CreateComputePipelines) \
    X(CreateDebugUtilsMessengerEXT) X(CreateDescriptorPool) X(CreateDescriptorSetLayout) X(CreateDevice) \
    X(CreateFence) X(CreatePipelineLayout) X(CreateShaderModule) X(DestroyBuffer) X(DestroyBufferView) \
    X(DestroyCommandPool) X(DestroyDebugUtilsMessengerEXT) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout) \
    X(DestroyDevice) X(DestroyFence) X(DestroyInstance) X(DestroyPipeline) X(DestroyPipelineLayout) \
    X(DestroyShaderModule) X(EndCommandBuffer) X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices) \
    X(FreeMemory) X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetMemoryHostPointerPropertiesEXT) \
    X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) \
    X(GetPhysicalDeviceQueueFamilyProperties) X(MapMemory) X(QueueSubmit) X(ResetFences) X(UpdateDescriptorSets) \
    X(WaitForFences)
// clang-format on

#define TL_VULKAN_MEMBER(name) PFN_vk##name name;

// Takes the choice of device, and validation messages. Any thread may call it.
struct tl_gpu_log {
    void (*write)(struct tl_context *ctx, enum tl_level level, const char *format, ...) TL_PRINTF(3, 4);
    struct tl_context *ctx;
};

struct tl_vulkan {
    struct tl_gpu_log log;
    VkInstance instance;
    VkDebugUtilsMessengerEXT messenger;
    TL_VULKAN_FUNCTIONS(TL_VULKAN_MEMBER)
};

// `vk` starts zeroed but for its log, and must not move.
int tl_vulkan_open(struct tl_vulkan *vk, struct tl_error *err);
// Also after a failed open.
void tl_vulkan_close(struct tl_vulkan *vk);

// 0 for success. Else it fills `err` with "cannot <doing>: <why>" and returns -1.
int tl_vulkan_check(VkResult result, const char *doing, struct tl_error *err);

// Says that there is nothing to run effects on, and what to install. Returns -1.
int tl_vulkan_fail_absent(struct tl_error *err, const char *why);
