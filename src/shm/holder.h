// One holder's frames: it counts references, so the pool sees one bit however often a frame is held. One thread at a
// time.
#pragma once

#include <tatolab/clock.h>
#include <tatolab/frame.h>

#include "base/util.h"
#include "shm/pool.h"

// What a node, or an output's queue, may hold.
#define TL_HOLD_MAX_FRAMES 256u
#define TL_HOLD_MAX_BYTES TL_GIB

// A burst leaves a producer with more memory than it needs. What is unused for this long goes back.
#define TL_TRIM_PERIOD_NS (2 * TL_SECOND)

// A holder's record of one slot. It stays, with its mapping, for the slot's next frame.
struct tl_frame {
    struct tl_holder *holder;
    tl_surface surface;
    uint32_t references;
    bool unsent; // made by this holder, which may still draw on it
    struct tl_frame_info info;
    struct tl_layout layout; // checked, and of this many bytes:
    size_t size;

    // For node/view.h.
    uint32_t users; // of the references, those that the node's own code has
    struct tl_frame *next_view;
    bool is_view;
    bool is_stale; // a view made while the frame could still be drawn on

    uint8_t *pixels;
    size_t mapped;
    bool writable;

    struct tl_frame *next; // among the slots that the holder owns
    int64_t made_ns;
};

struct tl_holder {
    struct tl_pool *pool;
    uint32_t number;
    uint32_t count; // of frames held
    size_t bytes;
    bool is_unlimited; // a test, which keeps all that its node sent
    struct tl_frame **by_slot;
    struct tl_frame *owned;
    int64_t trimmed_ns;
};

// Borrows `pool`. `number` comes from the runtime.
int tl_holder_init(struct tl_holder *holder, struct tl_pool *pool, uint32_t number, struct tl_error *err);
// Frees this process's memory. What is still held stays held, until tl_pool_evict. Accepts a zeroed holder.
void tl_holder_free(struct tl_holder *holder);

// A new reference, or NULL when the frame is recycled or unknown. Maps nothing.
struct tl_frame *tl_holder_hold(struct tl_holder *holder, tl_surface surface, struct tl_error *err);
// The same, for a frame that text named.
struct tl_frame *tl_holder_hold_id(struct tl_holder *holder, struct tl_surface_id id, struct tl_error *err);
// The frame if it is held, with no new reference.
struct tl_frame *tl_holder_find(const struct tl_holder *holder, tl_surface surface);
void tl_holder_release(struct tl_frame *frame);

// A new frame, mapped for writing, with one reference.
struct tl_frame *tl_holder_make(struct tl_holder *holder, const struct tl_layout *layout, int64_t timestamp_ns,
                                struct tl_error *err);
// The same, for a view. It does not count towards the limits, as the frame that it shows does.
struct tl_frame *tl_holder_make_view(struct tl_holder *holder, const struct tl_layout *layout, struct tl_error *err);

// Gives back the slots of its own that have been unused for a while. Returns how many are left that it does not hold.
size_t tl_holder_trim(struct tl_holder *holder, int64_t now);

// Maps a frame that is held, read-only unless this holder made it.
const uint8_t *tl_holder_pixels(struct tl_frame *frame, struct tl_error *err);
// The same, as planes.
int tl_holder_image(struct tl_frame *frame, struct tl_image *image, struct tl_error *err);

// Whether that many more frames and bytes would be within the limits.
static inline bool tl_holder_has_room(const struct tl_holder *holder, size_t frames, size_t bytes)
{
    return (holder->count + frames <= TL_HOLD_MAX_FRAMES && holder->bytes + bytes <= TL_HOLD_MAX_BYTES) ||
           holder->is_unlimited;
}
