// What libtatolab.so exports for the Python extension alone. The two ship together, so any release may change this.
#pragma once

#include <tatolab/tatolab.h>

#include "../base/name.h"

// The config as it was given. A class whose `config` is NULL reads this: it is not checked when the node runs.
TL_API const char *tl_config_json(const struct tl_context *ctx);

TL_API const char *tl_runtime_id(const struct tl_context *ctx);

// When the stream's nodes were let start together, which was earlier for one that has been restarted. From `start` on.
TL_API int64_t tl_stream_began_ns(const struct tl_context *ctx);

// For a node that cuts its bags into pieces and handles one a call: says that it took a piece, and whether it has more.
// To the node's loop and to tl_write, that piece is then the last bag read, and the others are queued. With TL_NO_TIME
// it took none.
TL_API void tl_input_note_piece(struct tl_input *input, int64_t timestamp_ns, bool has_more);

// Has the main thread call `callback` before it waits for anything. From a hook only.
TL_API void tl_on_wait(struct tl_context *ctx, void (*callback)(void));
