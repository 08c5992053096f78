// `tatolab-gpus`: {gpus} as JSON, for `tatolab devices`. A program of its own, since a driver may crash or hang.
#include <stdio.h>
#include <unistd.h>

#include "base/util.h"
#include "gpu/vulkan.h"
#include "wire/json.h"

TL_PRINTF(3, 4) static void ignore(struct tl_context *ctx, enum tl_level level, const char *format, ...)
{
    (void)ctx, (void)level, (void)format;
}

static const char *kind_of(VkPhysicalDeviceType type)
{
    static const char *const kinds[] = {
        [VK_PHYSICAL_DEVICE_TYPE_OTHER] = "other",
        [VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU] = "integrated",
        [VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU] = "discrete",
        [VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU] = "virtual",
        [VK_PHYSICAL_DEVICE_TYPE_CPU] = "cpu",
    };
    return kinds[(size_t)type < TL_LENGTH(kinds) ? type : VK_PHYSICAL_DEVICE_TYPE_OTHER];
}

int main(void)
{
    struct tl_vulkan vk = {.log.write = ignore};
    struct tl_error err;
    VkPhysicalDevice found[32];
    uint32_t count = TL_LENGTH(found);
    if (tl_vulkan_open(&vk, &err) < 0 || vk.EnumeratePhysicalDevices(vk.instance, &count, found) < 0)
        count = 0;

    json_t *list = json_array();
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties about;
        vk.GetPhysicalDeviceProperties(found[i], &about);
        json_array_append_new(
            list, json_pack("{soss}", "name", tl_json_text(about.deviceName), "kind", kind_of(about.deviceType)));
    }
    // Skips the drivers' exit handlers.
    _exit(json_dumpf(json_pack("{so}", "gpus", list), stdout, 0) < 0 || fflush(stdout) != 0);
}
