// Reading and writing bags. Any thread may call these. Once a bag's buffer has grown to fit, they allocate nothing,
// and make no system call but to wake a sleeper.
#ifndef TATOLAB_PORT_H
#define TATOLAB_PORT_H

#include <stdbool.h>
#include <stdint.h>

#include "api.h"
#include "bag.h"
#include "clock.h"
#include "error.h"

struct tl_context;

// The context owns its ports, and never frees them.
struct tl_input;
struct tl_output;

// `name` is matched as in a stream, whatever its case. NULL, with the choices in `err`, when the node has no such port.
TL_API struct tl_input *tl_input(struct tl_context *ctx, const char *name, struct tl_error *err);
TL_API struct tl_output *tl_output(struct tl_context *ctx, const char *name, struct tl_error *err);

// The port's links in the stream's graph, whether or not the other end is running. Readers in other streams do not
// count.
TL_API size_t tl_input_link_count(struct tl_input *input);
TL_API bool tl_input_is_linked(struct tl_input *input);
TL_API bool tl_output_is_linked(struct tl_output *output);
// The same from a `check` hook, which has no ports.
TL_API bool tl_check_is_linked(const struct tl_context *ctx, const char *port);

// Copies the oldest queued bag into the caller's `bag`. Returns 1, 0 when there is none, or -1 when the node holds too
// many frames to take it: that bag counts as dropped. The frames that it names stay valid until `process` returns. In
// other hooks and threads, the input keeps the frames of its last four bags, or of as many as tl_input_queued last
// counted. Either way the oldest are released early if the node would hold too many.
TL_API int tl_read(struct tl_input *input, struct tl_bag *bag, struct tl_error *err);

// The bags queued, and the bags dropped, summed over the input's links.
TL_API uint64_t tl_input_queued(struct tl_input *input);
TL_API uint64_t tl_input_dropped(struct tl_input *input);

// Drops the bags that are queued, and counts them as dropped. Returns how many.
TL_API uint64_t tl_input_clear(struct tl_input *input);
// Whether the input has links, all their sources have finished, and it has been read out. Once a reactive node has
// asked this, its `process` is also called when an input finishes.
TL_API bool tl_input_is_finished(struct tl_input *input);

enum tl_write_result {
    TL_WRITE_FORKED = -1, // this is the child of a fork
    TL_WRITE_DONE,        // sent, or discarded because nothing reads the output
    TL_WRITE_REFUSED,     // too big, or it names more than 16 frames; counted and logged
    TL_WRITE_FULL,        // from tl_try_write: nothing was written
};

// Sends a copy of `bag`, and waits while a lossless reader is full (backpressure). Any text in it that is a surface ID
// keeps that frame valid. With TL_NO_TIME it is stamped like its first frame, else like the last bag read in this
// `process` call, else now.
TL_API enum tl_write_result tl_write(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns);
// As tl_write, but never waits.
TL_API enum tl_write_result tl_try_write(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns);

// Whether anything reads the output now. If not, a source can skip its work.
TL_API bool tl_output_is_read(struct tl_output *output);

#endif
