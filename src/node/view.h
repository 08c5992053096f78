// A frame in another format, converted when it is first asked for. It lies in a slot of the reader's own, so its pages
// are reused and given back as a frame's are, and a GPU can import it.
#pragma once

#include "node/context.h"

// `frame` itself, or its view. It is mapped, and lives as long as the node's own code has a reference to `frame`.
struct tl_frame *tl_frame_as(struct tl_frame *frame, enum tl_format format, struct tl_error *err);
// With the lock held, when the last of those is released. A call may hold the frame for much longer.
void tl_frame_drop_views(struct tl_frame *frame);
