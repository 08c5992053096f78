// Kept streams on disk. The format is in wire/kept.h.
#pragma once

#include "runtime/supervise/stream.h"

// Lists every kept stream, and begins to load those that were running. Before the runtime serves.
int tl_store_restore(struct tl_runtime *runtime, struct tl_error *err);

// Writes or deletes the stream's file, off the loop, if it `is_unstored`.
void tl_store_reconcile(struct tl_stream *stream);

// Moves each level that is stored under an output's former spelling to its name in `plan`.
void tl_store_respell_levels(struct tl_stream *stream, const struct tl_plan *plan);
