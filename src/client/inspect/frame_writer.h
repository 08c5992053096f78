// Saves frames as numbered files on a thread of its own, so that whoever samples them misses none meanwhile.
// One thread at a time, the one that owns the frames' holder.
#pragma once

#include "client/call.h"
#include "shm/holder.h"

struct tl_frame_writer;

// Makes `folder` and proves that it takes files. They are named `<stem>-<number>.png`, or `.npy` for float32, by the
// first numbers that are free. Borrows `call` and `folder`. NULL on failure. A caller with `take_frame` gets the
// frames, and no file is made.
struct tl_frame_writer *tl_frame_writer_open(const struct tl_call *call, const char *folder, const char *stem,
                                             struct tl_error *err);

// Finishes the file that it is writing, emits what is saved, and releases the other frames unsaved. Accepts NULL.
void tl_frame_writer_close(struct tl_frame_writer *writer);

// Frames that were added and are not yet collected: TL_HOLD_MAX_FRAMES at most.
size_t tl_frame_writer_pending(const struct tl_frame_writer *writer);

// Takes over a reference to `frame`, also when it fails.
int tl_frame_writer_add(struct tl_frame_writer *writer, struct tl_frame *frame, struct tl_error *err);

// Releases each frame that has been saved, and emits its `path`, `surface_id`, `width` and `height`.
int tl_frame_writer_collect(struct tl_frame_writer *writer, struct tl_error *err);
// Collects until none is pending.
int tl_frame_writer_finish(struct tl_frame_writer *writer, struct tl_error *err);
