#pragma once

#include "node/context.h"

struct tl_input_status {
    uint64_t arrivals; // changes whenever a bag arrives on any link
    uint64_t queued;
    bool has_lossless_bags, blocks_a_writer;
};

// Of all inputs together. Without the lock.
struct tl_input_status tl_inputs_status(struct tl_context *ctx);
// Of the first `count` inputs, the one with the oldest bag, or NULL. Without the lock.
struct tl_input *tl_inputs_oldest(struct tl_context *ctx, size_t count);
// Whether an input has finished that the node does not know of yet. From now on it counts as known. Without the lock.
bool tl_inputs_take_end(struct tl_context *ctx);
