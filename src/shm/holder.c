#include "shm/holder.h"

int tl_holder_init(struct tl_holder *holder, struct tl_pool *pool, uint32_t number, struct tl_error *err)
{
    if (number == 0 || number >= TL_POOL_HOLDERS)
        return tl_fail(err, "%u is no holder of frames", number);
    *holder = (struct tl_holder){.pool = pool, .number = number};
    holder->by_slot = calloc(TL_POOL_SLOTS, sizeof(struct tl_frame *));
    return holder->by_slot ? 0 : tl_fail_errno(err, "cannot keep track of frames");
}

static void unmap(struct tl_frame *frame)
{
    tl_memory_unmap(frame->pixels, frame->mapped);
    frame->pixels = NULL;
    frame->mapped = 0;
}

void tl_holder_free(struct tl_holder *holder)
{
    for (size_t slot = 0; holder->by_slot && slot < TL_POOL_SLOTS; slot++) {
        if (!holder->by_slot[slot])
            continue;
        unmap(holder->by_slot[slot]);
        free(holder->by_slot[slot]);
    }
    free(holder->by_slot);
    *holder = (struct tl_holder){0};
}

struct tl_frame *tl_holder_find(const struct tl_holder *holder, tl_surface surface)
{
    uint32_t slot = tl_surface_slot(surface);
    struct tl_frame *frame = slot < TL_POOL_SLOTS ? holder->by_slot[slot] : NULL;
    return frame && frame->references && frame->surface == surface ? frame : NULL;
}

// Takes the first reference to a slot whose bit is set. On failure it clears the bit.
static struct tl_frame *record(struct tl_holder *holder, tl_surface surface, struct tl_error *err)
{
    struct tl_surface_id id = tl_pool_id(holder->pool, surface);
    uint32_t index = tl_surface_slot(surface);
    const struct tl_slot *slot = &holder->pool->table->slots[index];
    struct tl_layout layout = tl_layout_from_code(tl_load(&slot->format, relaxed), tl_load(&slot->width, relaxed),
                                                  tl_load(&slot->height, relaxed));
    struct tl_error damage;
    size_t size = tl_layout_size(&layout, &damage);
    if (!holder->by_slot[index])
        holder->by_slot[index] = calloc(1, sizeof(struct tl_frame));
    struct tl_frame *frame = holder->by_slot[index];
    if (!frame || !size) {
        tl_pool_release(holder->pool, holder->number, index);
        frame ? tl_fail(err, "a node has written over the description of frame %u#%ju: %s", id.slot, (uintmax_t)id.code,
                        damage.message)
              : tl_fail(err, "out of memory for a frame");
        return NULL;
    }
    frame->holder = holder;
    frame->surface = surface;
    frame->references = 1;
    frame->unsent = frame->is_view = false;
    frame->layout = layout;
    frame->size = size;
    frame->info.width = layout.width;
    frame->info.height = layout.height;
    frame->info.timestamp_ns = tl_load(&slot->timestamp_ns, relaxed);
    tl_surface_id_format(id, frame->info.surface_id);
    holder->count++;
    holder->bytes += size;
    return frame;
}

struct tl_frame *tl_holder_hold(struct tl_holder *holder, tl_surface surface, struct tl_error *err)
{
    struct tl_frame *frame = tl_holder_find(holder, surface);
    if (frame) {
        frame->references++;
        return frame;
    }
    // Only a scribbled table gives a slot another generation while it is held.
    uint32_t slot = tl_surface_slot(surface);
    bool held_as_another = slot < TL_POOL_SLOTS && holder->by_slot[slot] && holder->by_slot[slot]->references;
    if (!held_as_another && tl_pool_hold(holder->pool, holder->number, surface))
        return record(holder, surface, err);
    if (err)
        tl_pool_explain(holder->pool, tl_pool_id(holder->pool, surface), err);
    return NULL;
}

struct tl_frame *tl_holder_hold_id(struct tl_holder *holder, struct tl_surface_id id, struct tl_error *err)
{
    tl_surface surface = tl_pool_surface(holder->pool, id);
    if (surface)
        return tl_holder_hold(holder, surface, err);
    if (err)
        tl_pool_explain(holder->pool, id, err);
    return NULL;
}

void tl_holder_release(struct tl_frame *frame)
{
    if (--frame->references)
        return;
    struct tl_holder *holder = frame->holder;
    holder->count -= !frame->is_view;
    holder->bytes -= frame->is_view ? 0 : frame->size;
    tl_pool_release(holder->pool, holder->number, tl_surface_slot(frame->surface));
}

// A mapping changes only for a frame's first reference, so no pointer into it is left dangling.
static uint8_t *map(struct tl_frame *frame, bool writable, struct tl_error *err)
{
    size_t size = frame->size;
    if (size <= frame->mapped && (frame->writable || !writable))
        return frame->pixels;
    unmap(frame);
    frame->pixels =
        tl_memory_map(frame->holder->pool->fd, tl_pool_offset(tl_surface_slot(frame->surface)), size, writable, err);
    frame->mapped = frame->pixels ? size : 0;
    frame->writable = writable;
    return frame->pixels;
}

const uint8_t *tl_holder_pixels(struct tl_frame *frame, struct tl_error *err)
{
    return map(frame, false, err);
}

int tl_holder_image(struct tl_frame *frame, struct tl_image *image, struct tl_error *err)
{
    *image = tl_image_at(&frame->layout, map(frame, false, err));
    return image->planes[0] ? 0 : -1;
}

size_t tl_holder_trim(struct tl_holder *holder, int64_t now)
{
    size_t left = 0;
    holder->trimmed_ns = now;
    for (struct tl_frame **at = &holder->owned; *at;) {
        struct tl_frame *frame = *at;
        if (frame->references || now - frame->made_ns < TL_TRIM_PERIOD_NS ||
            !tl_pool_discard(holder->pool, holder->number, tl_surface_slot(frame->surface))) {
            left += !frame->references;
            at = &frame->next;
            continue;
        }
        unmap(frame);
        *at = frame->next;
        frame->next = NULL;
    }
    return left;
}

// Always the first that is free, so the rest fall idle.
static bool recycle_own(struct tl_holder *holder, tl_surface *surface)
{
    TL_EACH(frame, holder->owned)
        if (!frame->references &&
            tl_pool_recycle(holder->pool, holder->number, tl_surface_slot(frame->surface), surface))
            return true;
    return false;
}

struct tl_frame *tl_holder_make(struct tl_holder *holder, const struct tl_layout *layout, int64_t timestamp_ns,
                                struct tl_error *err)
{
    size_t size = tl_layout_size(layout, err);
    if (!size)
        return NULL;
    tl_surface surface = 0;
    bool is_new = !recycle_own(holder, &surface);
    if (is_new && !tl_pool_adopt(holder->pool, holder->number, &surface)) {
        tl_fail(err, "cannot make a frame: all %u of this runtime are in use", TL_POOL_SLOTS);
        return NULL;
    }
    tl_pool_describe(holder->pool, tl_surface_slot(surface), layout);
    tl_store(&holder->pool->table->slots[tl_surface_slot(surface)].timestamp_ns, timestamp_ns, relaxed);

    struct tl_frame *frame = record(holder, surface, err);
    if (!frame)
        return NULL;
    if (frame->size != size || tl_layout_code(&frame->layout) != tl_layout_code(layout) ||
        frame->layout.width != layout->width) {
        tl_fail(err, "a node has written over the description of frame %s", frame->info.surface_id);
        tl_holder_release(frame);
        return NULL;
    }
    if (is_new) {
        TL_REMOVE(holder->owned, frame); // it is there only if another process scribbled on its owner
        frame->next = NULL;
        TL_APPEND(holder->owned, frame);
    }
    frame->unsent = true;
    frame->made_ns = tl_now_ns();
    if (frame->made_ns - holder->trimmed_ns > TL_TRIM_PERIOD_NS)
        tl_holder_trim(holder, frame->made_ns);
    if (map(frame, true, err))
        return frame;
    tl_holder_release(frame);
    return NULL;
}

struct tl_frame *tl_holder_make_view(struct tl_holder *holder, const struct tl_layout *layout, struct tl_error *err)
{
    struct tl_frame *view = tl_holder_make(holder, layout, 0, err);
    if (!view)
        return NULL;
    view->is_view = true;
    holder->count--;
    holder->bytes -= view->size;
    return view;
}
