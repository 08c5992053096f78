// src/gpu runs effects' shaders over frames. shader.c and glslc.c compile them, vulkan.c and device.c open the device,
// and imports.c and buffer.c give it the pixels, zero-copy if the driver can. One thread at a time.
#pragma once

#include <tatolab/gpu.h>

#include "base/buffer.h"
#include "gpu/vulkan.h"

struct tl_gpu;

struct tl_gpu_job {
    VkPipeline pipeline;
    const struct tl_frame *source, *target; // held, mapped, and of one size
    const union tl_dial_value *dials;
    size_t dial_count;
    float elapsed_seconds;
};

// NULL on failure.
struct tl_gpu *tl_gpu_open(struct tl_gpu_log log, struct tl_error *err);
void tl_gpu_set_log(struct tl_gpu *gpu, struct tl_gpu_log log);
// Once its pipelines are freed. Accepts NULL.
void tl_gpu_close(struct tl_gpu *gpu);

// `spirv` is from tl_shader_compile.
int tl_gpu_make_pipeline(struct tl_gpu *gpu, const struct tl_buffer *spirv, VkPipeline *pipeline, struct tl_error *err);
void tl_gpu_free_pipeline(struct tl_gpu *gpu, VkPipeline pipeline);

// Returns once the target is written.
int tl_gpu_run(struct tl_gpu *gpu, const struct tl_gpu_job *job, struct tl_error *err);
// After a device loss no job will run.
bool tl_gpu_is_lost(const struct tl_gpu *gpu);
