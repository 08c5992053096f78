// Gives an encoder a frame's pixels, in the size, format and colour that it was opened for.
#pragma once

#include <libavutil/frame.h>

#include <tatolab/tatolab.h>

// `image` is as tl_backend_open left it, and keeps a buffer from one call to the next. `input` becomes a reference to
// the frame's own planes if they are fit as they are, and else to `image`, filled. The caller unrefs it.
int tl_encoder_input(struct tl_context *ctx, struct tl_frame *frame, AVFrame *image, AVFrame *input,
                     struct tl_error *err);
