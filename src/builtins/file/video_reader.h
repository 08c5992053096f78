// Reads a file's frames once, from start to end, in the order that they are shown. One at a time in a process.
#pragma once

#include <libavutil/frame.h>

#include "ffmpeg/orientation.h"
#include "file/damage.h"

struct tl_video_reader;

struct tl_file_image {
    // The reader's, until its next step; its `sample_aspect_ratio` is the one to show it with. NULL with `demux_only`.
    AVFrame *frame;
    struct tl_orientation orientation;
    int64_t position_ns; // from the first frame; always rises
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

// Does one packet's work at most, so that the caller stays responsive. Damage is skipped and noted. With `demux_only`,
// frames after the first are timed but not decoded. Once it is false again, decoding resumes at the next key frame.
enum tl_step tl_video_reader_step(struct tl_video_reader *reader, bool demux_only, struct tl_file_image *image);

// Lives as long as the reader, and is complete after TL_STEP_END.
const struct tl_damage *tl_video_reader_damage(const struct tl_video_reader *reader);
