// What a container needs to know of a bitstream.
#pragma once

#include <libavformat/avformat.h>

#include "tracks/queue.h"

// Makes `*format` the tl_track_format of a sync point, and leaves it alone when it already is. A frame that comes
// without parameter sets goes by the earlier ones.
int tl_track_format_update(AVBufferRef **format, const struct tl_encoded *packet, struct tl_error *err);

// How much audio a packet decodes to.
int64_t tl_track_format_duration_ns(const struct tl_track_format *format, const uint8_t *data, size_t size);

// A static packet of about 20 ms of silence.
const uint8_t *tl_track_format_silence(const struct tl_track_format *format, size_t *size);

// Adds a stream that will start with the sync point `first`. NULL when out of memory.
AVStream *tl_track_format_add_stream(AVFormatContext *muxer, const struct tl_sample *first);

// Points `packet` at the sample, which it borrows, with times that count from `start_ns`.
void tl_sample_to_packet(const struct tl_sample *sample, const AVStream *stream, int64_t start_ns, AVPacket *packet);
