#include "gpu/gpu.h"

#include <string.h>

#include "gpu/imports.h"
#include "gpu/shader.h"

// An import pins memory that the pool may have given back, so each apply lets go of those idle for this long.
#define IDLE_NS (2 * TL_SECOND)

enum path {
    UNTRIED,
    IMPORTING,
    COPYING,
};

struct tl_gpu {
    struct tl_device device;
    // Every effect has the same layout, and one runs at a time, so they share these.
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkDescriptorPool descriptor_pool;
    VkDescriptorSet set;
    struct tl_gpu_buffer dials;

    enum path path;
    struct tl_gpu_imports imports;
    struct tl_gpu_buffer source_copy, target_copy;
};

static VkDescriptorType type_of(uint32_t binding)
{
    return binding == TL_BINDING_DIALS ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
}

static VkResult make_layout(struct tl_gpu *gpu)
{
    const struct tl_vulkan *vk = &gpu->device.vk;
    VkDevice device = gpu->device.handle;
    VkDescriptorSetLayoutBinding bindings[TL_BINDING_COUNT];
    VkDescriptorPoolSize sizes[TL_BINDING_COUNT];
    for (uint32_t i = 0; i < TL_BINDING_COUNT; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){i, type_of(i), 1, VK_SHADER_STAGE_COMPUTE_BIT};
        sizes[i] = (VkDescriptorPoolSize){type_of(i), 1};
    }
    VkDescriptorSetLayoutCreateInfo set_layout = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                  .bindingCount = TL_BINDING_COUNT, .pBindings = bindings};
    VkResult result = vk->CreateDescriptorSetLayout(device, &set_layout, NULL, &gpu->set_layout);

    VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(struct tl_push_constants)};
    VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
                                         .pSetLayouts = &gpu->set_layout, .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &constants};
    if (result == VK_SUCCESS)
        result = vk->CreatePipelineLayout(device, &layout, NULL, &gpu->layout);

    VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                       .poolSizeCount = TL_BINDING_COUNT, .pPoolSizes = sizes};
    if (result == VK_SUCCESS)
        result = vk->CreateDescriptorPool(device, &pool, NULL, &gpu->descriptor_pool);

    VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                       .descriptorPool = gpu->descriptor_pool, .descriptorSetCount = 1,
                                       .pSetLayouts = &gpu->set_layout};
    return result == VK_SUCCESS ? vk->AllocateDescriptorSets(device, &set, &gpu->set) : result;
}

void tl_gpu_set_log(struct tl_gpu *gpu, struct tl_gpu_log log)
{
    gpu->device.vk.log = log;
}

struct tl_gpu *tl_gpu_open(struct tl_gpu_log log, struct tl_error *err)
{
    struct tl_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        tl_fail_errno(err, "cannot open the GPU");
        return NULL;
    }
    if (tl_device_open(&gpu->device, log, err) == 0 &&
        tl_vulkan_check(make_layout(gpu), "prepare the GPU for effects", err) == 0 &&
        tl_gpu_buffer_make(&gpu->device, &gpu->dials, TL_EFFECT_MAX_DIALS * sizeof(union tl_dial_value), err) == 0)
        return gpu;
    tl_gpu_close(gpu);
    return NULL;
}

void tl_gpu_close(struct tl_gpu *gpu)
{
    if (!gpu)
        return;
    struct tl_device *device = &gpu->device;
    if (device->handle) {
        tl_gpu_imports_trim(&gpu->imports, device, INT64_MAX);
        tl_gpu_buffer_free(device, &gpu->source_copy);
        tl_gpu_buffer_free(device, &gpu->target_copy);
        tl_gpu_buffer_free(device, &gpu->dials);
        device->vk.DestroyDescriptorPool(device->handle, gpu->descriptor_pool, NULL);
        device->vk.DestroyPipelineLayout(device->handle, gpu->layout, NULL);
        device->vk.DestroyDescriptorSetLayout(device->handle, gpu->set_layout, NULL);
    }
    tl_device_close(device);
    free(gpu);
}

int tl_gpu_make_pipeline(struct tl_gpu *gpu, const struct tl_buffer *spirv, VkPipeline *pipeline, struct tl_error *err)
{
    const struct tl_vulkan *vk = &gpu->device.vk;
    VkDevice device = gpu->device.handle;
    VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = spirv->size,
                                     .pCode = (const void *)spirv->data};
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main"},
        .layout = gpu->layout,
    };
    VkResult result = vk->CreateShaderModule(device, &code, NULL, &info.stage.module);
    if (result == VK_SUCCESS) {
        result = vk->CreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, pipeline);
        vk->DestroyShaderModule(device, info.stage.module, NULL);
    }
    return tl_vulkan_check(result, "load the effect into the GPU", err);
}

void tl_gpu_free_pipeline(struct tl_gpu *gpu, VkPipeline pipeline)
{
    gpu->device.vk.DestroyPipeline(gpu->device.handle, pipeline, NULL);
}

static void bind(struct tl_gpu *gpu, const struct tl_gpu_buffer *const buffers[TL_BINDING_COUNT])
{
    const struct tl_vulkan *vk = &gpu->device.vk;
    for (uint32_t i = 0; i < TL_BINDING_COUNT; i++) {
        VkDescriptorBufferInfo whole = {buffers[i]->handle, 0, VK_WHOLE_SIZE};
        VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = gpu->set,
                                      .dstBinding = i,
                                      .descriptorCount = 1,
                                      .descriptorType = type_of(i),
                                      .pBufferInfo = &whole,
                                      .pTexelBufferView = &buffers[i]->texels};
        vk->UpdateDescriptorSets(gpu->device.handle, 1, &write, 0, NULL);
    }
    vk->CmdBindDescriptorSets(gpu->device.commands, VK_PIPELINE_BIND_POINT_COMPUTE, gpu->layout, 0, 1, &gpu->set, 0,
                              NULL);
}

static uint32_t groups(uint32_t pixels, uint32_t per_group)
{
    return (pixels + per_group - 1) / per_group;
}

static int dispatch(struct tl_gpu *gpu, const struct tl_gpu_job *job, const struct tl_gpu_buffer *source,
                    const struct tl_gpu_buffer *target, struct tl_error *err)
{
    const struct tl_vulkan *vk = &gpu->device.vk;
    VkCommandBuffer commands = gpu->device.commands;
    if (tl_device_begin(&gpu->device, err) < 0)
        return -1;
    if (job->dial_count)
        memcpy(gpu->dials.data, job->dials, job->dial_count * sizeof *job->dials);
    bind(gpu, (const struct tl_gpu_buffer *[]){source, target, &gpu->dials});
    struct tl_push_constants frame = {job->source->info.width, job->source->info.height, job->elapsed_seconds};
    vk->CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, job->pipeline);
    vk->CmdPushConstants(commands, gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof frame, &frame);
    vk->CmdDispatch(commands, groups(frame.width, TL_GROUP_WIDTH), groups(frame.height, TL_GROUP_HEIGHT), 1);
    return tl_device_run(&gpu->device, err);
}

static int reserve(struct tl_gpu *gpu, struct tl_gpu_buffer *buffer, size_t size, struct tl_error *err)
{
    if (buffer->size >= size)
        return 0;
    tl_gpu_buffer_free(&gpu->device, buffer);
    return tl_gpu_buffer_make(&gpu->device, buffer, size, err);
}

static int run_on_copies(struct tl_gpu *gpu, const struct tl_gpu_job *job, struct tl_error *err)
{
    size_t size = job->source->size;
    if (reserve(gpu, &gpu->source_copy, size, err) < 0 || reserve(gpu, &gpu->target_copy, size, err) < 0)
        return -1;
    memcpy(gpu->source_copy.data, job->source->pixels, size);
    if (dispatch(gpu, job, &gpu->source_copy, &gpu->target_copy, err) < 0)
        return -1;
    memcpy(job->target->pixels, gpu->target_copy.data, size);
    return 0;
}

static const struct tl_gpu_buffer *import(struct tl_gpu *gpu, const struct tl_frame *frame, struct tl_error *why_not)
{
    const char *setting = gpu->path == UNTRIED ? getenv("TATOLAB_GPU_IMPORT") : NULL;
    if (setting && strcmp(setting, "0") == 0)
        tl_fail(why_not, "TATOLAB_GPU_IMPORT is 0");
    else if (!gpu->device.can_import)
        tl_fail(why_not, "its driver cannot import this process's memory");
    else
        return tl_gpu_imports_get(&gpu->imports, &gpu->device, frame, why_not);
    return NULL;
}

static int check_size(const struct tl_device *device, const struct tl_frame_info *frame, struct tl_error *err)
{
    const VkPhysicalDeviceLimits *limits = &device->properties.limits;
    if (frame->width * frame->height <= limits->maxTexelBufferElements &&
        groups(frame->width, TL_GROUP_WIDTH) <= limits->maxComputeWorkGroupCount[0] &&
        groups(frame->height, TL_GROUP_HEIGHT) <= limits->maxComputeWorkGroupCount[1])
        return 0;
    return tl_fail(err, "a frame of %ux%u is too large for %s. Scale it down first", frame->width, frame->height,
                   device->properties.deviceName);
}

int tl_gpu_run(struct tl_gpu *gpu, const struct tl_gpu_job *job, struct tl_error *err)
{
    if (gpu->device.is_lost)
        return tl_vulkan_check(VK_ERROR_DEVICE_LOST, "run an effect", err);
    if (check_size(&gpu->device, &job->source->info, err) < 0)
        return -1;
    if (gpu->path == COPYING)
        return run_on_copies(gpu, job, err);

    struct tl_gpu_log log = gpu->device.vk.log;
    struct tl_error why_not;
    const struct tl_gpu_buffer *source = import(gpu, job->source, &why_not);
    const struct tl_gpu_buffer *target = source ? import(gpu, job->target, &why_not) : NULL;
    if (!target) {
        gpu->path = COPYING;
        log.write(log.ctx, TL_INFO, "frames are copied to the GPU and back: %s", why_not.message);
        tl_gpu_imports_trim(&gpu->imports, &gpu->device, INT64_MAX);
        return run_on_copies(gpu, job, err);
    }
    if (gpu->path == UNTRIED)
        log.write(log.ctx, TL_INFO, "frames are imported by the GPU, with no copy");
    gpu->path = IMPORTING;
    int64_t idle_since_ns = tl_now_ns() - IDLE_NS;
    int status = dispatch(gpu, job, source, target, err);
    tl_gpu_imports_trim(&gpu->imports, &gpu->device, idle_since_ns);
    return status;
}

bool tl_gpu_is_lost(const struct tl_gpu *gpu)
{
    return gpu->device.is_lost;
}
