#include "runtime/frames.h"

#include "base/heap.h"

#define RETAIN_NS (60 * TL_SECOND)
#define RETAIN_BYTES (512 * TL_MIB)
#define RETAIN_COUNT 4096

// Long enough for a reloaded node to adopt its predecessor's slots with their pages, and for readers to finish.
#define SWEEP_AFTER_NS (2 * TL_SECOND)

enum {
    RETAINER = 1,
    SWEEPER,
    FIRST_HOLDER
};

struct tl_frames {
    struct tl_runtime *runtime;
    struct tl_pool pool;
    bool is_taken[TL_POOL_HOLDERS];
    uint32_t last_given;

    struct tl_holder retainer;
    struct {
        struct tl_frame *frame;
        int64_t until_ns;
    } retained[RETAIN_COUNT];
    size_t first, count, retained_bytes;

    int64_t sweep_ns; // 0 when none is planned
    int64_t sweep_backoff_ns;
    bool is_sweeping;
    size_t still_held;
    uv_work_t sweep;
};

struct tl_frames *tl_frames_create(struct tl_runtime *runtime, struct tl_error *err)
{
    struct tl_frames *frames = tl_calloc(1, sizeof *frames);
    if (!frames)
        tl_fail_errno(err, "cannot make the frame pool");
    if (!frames || tl_pool_create(&frames->pool, err) < 0 ||
        tl_holder_init(&frames->retainer, &frames->pool, RETAINER, err) < 0) {
        tl_frames_destroy(frames);
        return NULL;
    }
    frames->runtime = runtime;
    frames->sweep.data = frames;
    return frames;
}

void tl_frames_destroy(struct tl_frames *frames)
{
    if (!frames)
        return;
    tl_holder_free(&frames->retainer);
    tl_pool_close(&frames->pool);
    free(frames);
}

const struct tl_pool *tl_frames_pool(const struct tl_frames *frames)
{
    return &frames->pool;
}

uint32_t tl_frames_add_holder(struct tl_frames *frames, struct tl_error *err)
{
    // In turn, so that a number rests before it is used again: a command may outlive its connection by a moment.
    for (uint32_t step = 1; step <= TL_POOL_HOLDERS; step++) {
        uint32_t holder = (frames->last_given + step) % TL_POOL_HOLDERS;
        if (holder >= FIRST_HOLDER && !frames->is_taken[holder]) {
            frames->is_taken[holder] = true;
            return frames->last_given = holder;
        }
    }
    tl_fail(err, "the runtime is at its limit of %u nodes, outputs and taps together", TL_POOL_HOLDERS - FIRST_HOLDER);
    return 0;
}

static void plan_sweep(struct tl_frames *frames, int64_t backoff_ns)
{
    int64_t time = tl_now_ns() + backoff_ns;
    if (!frames->sweep_ns || time < frames->sweep_ns) {
        frames->sweep_ns = time;
        frames->sweep_backoff_ns = backoff_ns;
    }
    tl_runtime_mark_dirty(frames->runtime);
}

void tl_frames_evict(struct tl_frames *frames, uint32_t holder)
{
    tl_pool_evict(&frames->pool, holder);
    if (tl_pool_used(&frames->pool))
        plan_sweep(frames, SWEEP_AFTER_NS);
}

void tl_frames_remove_holder(struct tl_frames *frames, uint32_t holder)
{
    if (!holder)
        return;
    tl_frames_evict(frames, holder);
    frames->is_taken[holder] = false;
}

static void release_oldest(struct tl_frames *frames)
{
    frames->retained_bytes -= frames->retained[frames->first].frame->size;
    tl_holder_release(frames->retained[frames->first].frame);
    frames->first = (frames->first + 1) % RETAIN_COUNT;
    frames->count--;
    plan_sweep(frames, SWEEP_AFTER_NS);
}

void tl_frames_retain(struct tl_frames *frames, tl_surface surface)
{
    struct tl_frame *frame = tl_holder_hold(&frames->retainer, surface, NULL);
    if (!frame)
        return;
    frames->retained_bytes += frame->size;
    while (frames->count == RETAIN_COUNT || (frames->count && frames->retained_bytes > RETAIN_BYTES))
        release_oldest(frames);
    size_t at = (frames->first + frames->count++) % RETAIN_COUNT;
    frames->retained[at].frame = frame;
    frames->retained[at].until_ns = tl_now_ns() + RETAIN_NS;
}

struct tl_frame *tl_frames_hold(struct tl_frames *frames, struct tl_surface_id id)
{
    return tl_holder_hold_id(&frames->retainer, id, NULL);
}

void tl_frames_release(struct tl_frames *frames, struct tl_holds *holds)
{
    if (holds->count)
        plan_sweep(frames, SWEEP_AFTER_NS);
    tl_holds_clear(holds);
    tl_holds_free(holds);
}

bool tl_frames_retains_any(const struct tl_frames *frames)
{
    return frames->count > 0;
}

static void sweep(uv_work_t *work)
{
    struct tl_frames *frames = work->data;
    frames->still_held = tl_pool_sweep(&frames->pool, SWEEPER);
}

static void on_swept(uv_work_t *work, int status)
{
    (void)status;
    struct tl_frames *frames = work->data;
    frames->is_sweeping = false;
    tl_runtime_mark_dirty(frames->runtime);
    // No one says when a frame is let go. Looking ever more rarely costs an idle runtime next to nothing.
    if (frames->still_held)
        plan_sweep(frames, 2 * frames->sweep_backoff_ns);
}

void tl_frames_reconcile(struct tl_frames *frames)
{
    struct tl_runtime *runtime = frames->runtime;
    while (frames->count && tl_runtime_is_due(runtime, frames->retained[frames->first].until_ns))
        release_oldest(frames);
    if (frames->sweep_ns && !frames->is_sweeping && tl_runtime_is_due(runtime, frames->sweep_ns)) {
        frames->sweep_ns = 0;
        frames->is_sweeping = true;
        uv_queue_work(&runtime->loop, &frames->sweep, sweep, on_swept);
    }
}
