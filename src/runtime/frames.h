// The runtime's care of the frame pool: who may hold, what taps left to be fetched, and giving memory back.
#pragma once

#include "runtime/runtime.h"
#include "shm/holds.h"

struct tl_frames;

struct tl_frames *tl_frames_create(struct tl_runtime *runtime, struct tl_error *err);
// Accepts NULL. Not while a sweep is under way.
void tl_frames_destroy(struct tl_frames *frames);

const struct tl_pool *tl_frames_pool(const struct tl_frames *frames);

// A holder's number, or 0 when there are too many.
uint32_t tl_frames_add_holder(struct tl_frames *frames, struct tl_error *err);
// Takes back all that it held. Its process must be gone.
void tl_frames_evict(struct tl_frames *frames, uint32_t holder);
// The same, and the number is free again. Accepts 0.
void tl_frames_remove_holder(struct tl_frames *frames, uint32_t holder);

// Holds a frame for a minute, so that a person can copy its ID from a tap, or a link that was cut be read out. One that
// is gone is passed over.
void tl_frames_retain(struct tl_frames *frames, tl_surface surface);
bool tl_frames_retains_any(const struct tl_frames *frames);

// A reference of the runtime's own, or NULL for a frame that is gone.
struct tl_frame *tl_frames_hold(struct tl_frames *frames, struct tl_surface_id id);
// Releases such references, and frees their list.
void tl_frames_release(struct tl_frames *frames, struct tl_holds *holds);

void tl_frames_reconcile(struct tl_frames *frames);
