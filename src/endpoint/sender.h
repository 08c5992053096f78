// An outside program's link to one input: `tatolab send`, and `send` in Python. One thread at a time.
#pragma once

#include <stdint.h>

#include <tatolab/api.h>
#include <tatolab/bag.h>
#include <tatolab/error.h>

struct tl_sender;

// Takes `fd`, a connection whose `open_input` has just been answered. NULL on failure.
TL_API struct tl_sender *tl_sender_open(int fd, struct tl_error *err);
// What is queued stays for the node to read. Accepts NULL.
TL_API void tl_sender_close(struct tl_sender *sender);

enum tl_send_result {
    TL_SEND_FAILED = -1,
    TL_SEND_QUEUED,
    TL_SEND_PUSHED_OUT, // queued, in place of the oldest bag
    TL_SEND_FULL,       // nothing was written: try again in a moment
    TL_SEND_CLOSED,     // nothing was written, and nothing can be: the node has stopped, or the runtime
};

// Never waits. A full `ordered` input is TL_SEND_FULL too, until its node has read nothing for 10 s: only then is
// the oldest bag dropped. With TL_NO_TIME the bag is stamped like its first frame, else now.
TL_API enum tl_send_result tl_sender_send(struct tl_sender *sender, const struct tl_bag *bag, int64_t timestamp_ns,
                                          struct tl_error *err);
