// Reads a file's audio once, from start to end. It has its own demuxer, so it keeps up with the video however the file
// interleaves the two.
#pragma once

#include "common/audio_bag.h"
#include "file/video_reader.h"

struct tl_audio_reader;

// Returns NULL on failure, with the bare cause in `err`.
struct tl_audio_reader *tl_audio_reader_open(const char *path, struct tl_error *err);
// Accepts NULL.
void tl_audio_reader_close(struct tl_audio_reader *reader);

// Does one packet's work at most. `audio` is valid until the next step, and its timestamp is its position: the time
// from `origin_ns` on the file's own clock, or with TL_NO_TIME from the first sample.
enum tl_step tl_audio_reader_step(struct tl_audio_reader *reader, int64_t origin_ns, struct tl_audio *audio);

// In blocks. Lives as long as the reader, and is complete after TL_STEP_END.
const struct tl_damage *tl_audio_reader_damage(const struct tl_audio_reader *reader);
