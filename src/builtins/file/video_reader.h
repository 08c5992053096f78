// Reads a file's pictures once, from start to end, in the order that they are shown. One at a time in a process.
#pragma once

#include <libavutil/frame.h>

#include "ffmpeg/orientation.h"
#include "file/damage.h"

struct tl_video_reader;

struct tl_picture {
    // The reader's, until its next step; its `sample_aspect_ratio` is the one to show it with. NULL when skimmed.
    AVFrame *frame;
    struct tl_orientation orientation;
    int64_t position_ns; // from the first picture; always rises
    int64_t end_ns;      // where the next would be
    int64_t origin_ns;   // position 0, on the file's own clock
};

enum tl_step {
    TL_STEP_FOUND,
    TL_STEP_AGAIN,
    TL_STEP_END,
};

// Returns NULL on failure, with the bare cause in `err`.
struct tl_video_reader *tl_video_reader_open(const char *path, struct tl_error *err);
// Accepts NULL.
void tl_video_reader_close(struct tl_video_reader *reader);

// Does one packet's work at most, so that the caller stays responsive. Damage is stepped over and noted.
// With `skims`, pictures after the first are only timed, not decoded, and that lasts until a key frame without it.
enum tl_step tl_video_reader_step(struct tl_video_reader *reader, bool skims, struct tl_picture *picture);

// Lives as long as the reader, and is complete after TL_STEP_END.
const struct tl_damage *tl_video_reader_damage(const struct tl_video_reader *reader);
