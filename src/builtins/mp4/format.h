// What an MP4 file needs to know of a bitstream.
#pragma once

#include "mp4/queue.h"

// Makes `*format` the tl_track_format of a sync point, and leaves it alone when it already is. A frame that comes
// without parameter sets goes by the earlier ones.
int tl_track_format_update(AVBufferRef **format, const struct tl_encoded *packet, struct tl_error *err);

// How much audio an Opus packet decodes to.
int64_t tl_opus_duration_ns(const uint8_t *data, size_t size);
