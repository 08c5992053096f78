// Messages by msgpack-c, for the peers that carry only bytes. Buffers are reused, so a message allocates nothing.
#ifndef BENCH_PACKING_H
#define BENCH_PACKING_H

#include "work.h"

// MESSAGE_SIZE bytes, valid until the next call.
const char *pack_message(struct message message);
// Checks the message's data too.
struct message unpack_message(const char bytes[MESSAGE_SIZE]);

#endif
