// For the built-ins that take one stream of audio.
#pragma once

#include <tatolab/tatolab.h>

// As tl_input, but fails with several links, whose blocks would be interleaved.
struct tl_input *tl_audio_input(struct tl_context *ctx, const char *name, struct tl_error *err);

// Increments `count`, and warns of `what` at each power of two.
void tl_audio_warn(struct tl_context *ctx, uint64_t *count, const char *what);
