// What the built-ins that take one stream of sound have in common.
#pragma once

#include <tatolab/tatolab.h>

// As tl_input, but fails with several links, whose sounds would be chopped together.
struct tl_input *tl_audio_input(struct tl_context *ctx, const char *name, struct tl_error *err);

// Adds one to `count`, and warns of `what` ever more rarely, with the count so far.
void tl_audio_warn(struct tl_context *ctx, uint64_t *count, const char *what);
