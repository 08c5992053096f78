// A cache of the frame slots that a device has imported, since importing is slow and producers reuse their slots.
//
// A GPU pins the pages that it imports. After the pool frees a slot's memory, its next frame is in other pages. So an
// import is valid only while the slot's `punches` stays the same.
#pragma once

#include "gpu/buffer.h"
#include "shm/holder.h"

#define TL_IMPORTS_KEPT 128

struct tl_gpu_import {
    struct tl_gpu_buffer buffer; // zeroed in a free entry
    const struct tl_slot *slot;
    uint32_t punches;
    int64_t used_ns;
};

// Starts zeroed.
struct tl_gpu_imports {
    struct tl_gpu_import entries[TL_IMPORTS_KEPT];
};

// The pixels of a frame that is held. It stays valid over the next call, but not over a trim. NULL on failure.
const struct tl_gpu_buffer *tl_gpu_imports_get(struct tl_gpu_imports *imports, struct tl_device *device,
                                               const struct tl_frame *frame, struct tl_error *err);

// Lets go of those last used before that time.
void tl_gpu_imports_trim(struct tl_gpu_imports *imports, struct tl_device *device, int64_t before_ns);
