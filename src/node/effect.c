// GPU effects, as a node sees them: they share one device, which is open while any of them lives.
#include "node/view.h"

#if TL_HAS_VULKAN

#include "gpu/gpu.h"
#include "gpu/shader.h"

struct tl_effect {
    struct tl_context *ctx;
    VkPipeline pipeline;
    size_t dial_count;
    int64_t first_applied_ns;
};

// This lock is not the context's, so that reads and writes never wait for the GPU.
static struct {
    pthread_mutex_t lock;
    struct tl_gpu *gpu;
    size_t effect_count;
} shared = {PTHREAD_MUTEX_INITIALIZER};

// In a test several nodes share the device, and the one that opened it may be gone.
static void take_device(const struct tl_effect *effect)
{
    pthread_mutex_lock(&shared.lock);
    if (shared.gpu)
        tl_gpu_set_log(shared.gpu, (struct tl_gpu_log){tl_log, effect->ctx});
}

static void close_if_unused(void)
{
    if (shared.effect_count)
        return;
    tl_gpu_close(shared.gpu);
    shared.gpu = NULL;
}

static int load(struct tl_effect *effect, const struct tl_buffer *spirv, struct tl_error *err)
{
    take_device(effect);
    if (!shared.gpu)
        shared.gpu = tl_gpu_open((struct tl_gpu_log){tl_log, effect->ctx}, err);
    int status = shared.gpu ? tl_gpu_make_pipeline(shared.gpu, spirv, &effect->pipeline, err) : -1;
    shared.effect_count += status == 0;
    close_if_unused();
    pthread_mutex_unlock(&shared.lock);
    return status;
}

struct tl_effect *tl_effect_compile(struct tl_context *ctx, const char *glsl, const struct tl_dial *dials,
                                    size_t dial_count, struct tl_error *err)
{
    if (ctx->is_forked || !ctx->page) {
        tl_context_fail_locked_out(ctx, err);
        return NULL;
    }
    struct tl_effect *effect = malloc(sizeof *effect);
    if (!effect) {
        tl_fail_errno(err, "cannot compile the effect");
        return NULL;
    }
    *effect = (struct tl_effect){.ctx = ctx, .dial_count = dial_count};
    TL_AUTO_BUFFER struct tl_buffer spirv = {0};
    if (tl_shader_compile(glsl, dials, dial_count, &spirv, err) == 0 && load(effect, &spirv, err) == 0)
        return effect;
    free(effect);
    return NULL;
}

void tl_effect_free(struct tl_effect *effect)
{
    if (!effect || effect->ctx->is_forked)
        return;
    take_device(effect);
    tl_gpu_free_pipeline(shared.gpu, effect->pipeline);
    shared.effect_count--;
    close_if_unused();
    pthread_mutex_unlock(&shared.lock);
    free(effect);
}

int tl_effect_apply(struct tl_effect *effect, struct tl_frame *source, struct tl_frame *target,
                    const union tl_dial_value *values, struct tl_error *err)
{
    source = tl_frame_as(source, TL_FORMAT_RGBA, err);
    if (!source)
        return -1;
    if (target == source || !tl_frame_canvas(target) || target->layout.format != TL_FORMAT_RGBA ||
        target->info.width != source->info.width || target->info.height != source->info.height)
        return tl_fail(err, "an effect's target must be a new RGBA frame of its source's size, %ux%u",
                       source->info.width, source->info.height);

    take_device(effect);
    int64_t now_ns = tl_now_ns();
    if (!effect->first_applied_ns)
        effect->first_applied_ns = now_ns;
    float elapsed_seconds = (float)((double)(now_ns - effect->first_applied_ns) / TL_SECOND);
    struct tl_gpu_job job = {effect->pipeline, source, target, values, effect->dial_count, elapsed_seconds};
    struct tl_error cause;
    int status = tl_gpu_run(shared.gpu, &job, &cause);
    bool is_lost = tl_gpu_is_lost(shared.gpu);
    pthread_mutex_unlock(&shared.lock);

    if (is_lost)
        tl_abort(effect->ctx, &cause); // the restart opens the device afresh
    return status == 0 ? 0 : tl_fail(err, "%s", cause.message);
}

#else // The functions stay, so that every C node links and loads.

static int fail_left_out(struct tl_error *err)
{
    return tl_fail(err, "this Tatolab was built without GPU effects. Run `sudo apt install libvulkan-dev glslc`, then "
                        "install Tatolab again, with no cache");
}

struct tl_effect *tl_effect_compile(struct tl_context *ctx, const char *glsl, const struct tl_dial *dials,
                                    size_t dial_count, struct tl_error *err)
{
    (void)ctx, (void)glsl, (void)dials, (void)dial_count;
    fail_left_out(err);
    return NULL;
}

void tl_effect_free(struct tl_effect *effect)
{
    (void)effect;
}

int tl_effect_apply(struct tl_effect *effect, struct tl_frame *source, struct tl_frame *target,
                    const union tl_dial_value *values, struct tl_error *err)
{
    (void)effect, (void)source, (void)target, (void)values;
    return fail_left_out(err);
}

#endif
