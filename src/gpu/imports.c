#include "gpu/imports.h"

#include <unistd.h>

static void forget(struct tl_gpu_import *import, struct tl_device *device)
{
    struct tl_gpu_buffer was = import->buffer;
    tl_gpu_buffer_free(device, &import->buffer);
    tl_memory_unmap(was.data, was.size);
    *import = (struct tl_gpu_import){0};
}

// The slot's entry, else a free one, else the one that has been idle for longest.
static struct tl_gpu_import *entry_for(struct tl_gpu_imports *imports, const struct tl_slot *slot)
{
    struct tl_gpu_import *oldest = imports->entries;
    for (struct tl_gpu_import *import = imports->entries; import < imports->entries + TL_IMPORTS_KEPT; import++) {
        if (import->slot == slot)
            return import;
        if (import->used_ns < oldest->used_ns)
            oldest = import;
    }
    return oldest;
}

// A mapping of its own, since the holder's comes and goes. Writable even for a source: drivers pin pages for writing.
static int import_frame(struct tl_gpu_buffer *buffer, struct tl_device *device, const struct tl_frame *frame,
                        struct tl_error *err)
{
    size_t page = (size_t)getpagesize(), size = (frame->size + page - 1) / page * page;
    size_t offset = tl_pool_offset(tl_surface_slot(frame->surface));
    void *pages = tl_memory_map(frame->holder->pool->fd, offset, size, true, err);
    if (pages && tl_gpu_buffer_import(device, buffer, pages, size, err) == 0)
        return 0;
    tl_memory_unmap(pages, size);
    return -1;
}

const struct tl_gpu_buffer *tl_gpu_imports_get(struct tl_gpu_imports *imports, struct tl_device *device,
                                               const struct tl_frame *frame, struct tl_error *err)
{
    const struct tl_slot *slot = &frame->holder->pool->table->slots[tl_surface_slot(frame->surface)];
    // Relaxed, like the slot's size: it changed before the frame was sent, and cannot while the frame is held.
    uint32_t punches = tl_load(&slot->punches, relaxed);
    struct tl_gpu_import *import = entry_for(imports, slot);
    if (import->slot != slot || import->punches != punches || import->buffer.size < frame->size) {
        forget(import, device);
        if (import_frame(&import->buffer, device, frame, err) < 0)
            return NULL;
    }
    *import = (struct tl_gpu_import){import->buffer, slot, punches, tl_now_ns()};
    return &import->buffer;
}

void tl_gpu_imports_trim(struct tl_gpu_imports *imports, struct tl_device *device, int64_t before_ns)
{
    for (struct tl_gpu_import *import = imports->entries; import < imports->entries + TL_IMPORTS_KEPT; import++)
        if (import->slot && import->used_ns < before_ns)
            forget(import, device);
}
