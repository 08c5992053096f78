// One pass through a file: its frames and its audio together, in the order that they are played.
#pragma once

#include "file/audio_reader.h"

struct tl_file_track {
    enum tl_step step; // the caller sets TL_STEP_AGAIN when it is done with what was found
    int64_t counted_lost;
    bool warned;
};

// Starts zeroed, but for `path`, which it borrows.
struct tl_file_pass {
    const char *path;
    struct tl_video_reader *video_reader; // NULL when the file has only audio
    struct tl_audio_reader *audio_reader; // NULL until the audio is wanted
    bool tried_audio;
    bool demux_only; // set by the caller while only the audio is wanted

    struct tl_file_track video, audio;
    struct tl_file_image image;
    struct tl_audio block; // its timestamp is its position
    int64_t origin_ns;     // the first frame's time on the file's clock
    int64_t joined_ns;     // audio from before this position is skipped
    int64_t first_ns;      // the earliest position: 0, unless the audio starts before the video
    int64_t end_ns;        // the latest, so far
};

// Fails unless the file has video or, where that is not needed, audio. `err` gets the bare cause.
int tl_file_pass_open(struct tl_file_pass *pass, bool needs_video, bool wants_audio, struct tl_error *err);
// Leaves it ready to be opened again.
void tl_file_pass_close(struct tl_file_pass *pass);

// Reads the audio too, from the video's position. `err` gets the bare cause.
int tl_file_pass_add_audio(struct tl_file_pass *pass, struct tl_error *err);

// TL_STEP_FOUND once each track has found its next frame or block, or has ended. TL_STEP_END when both have ended.
enum tl_step tl_file_pass_advance(struct tl_file_pass *pass, int64_t timeout_ns);

// After TL_STEP_FOUND.
static inline bool tl_file_pass_is_audio_next(const struct tl_file_pass *pass)
{
    return pass->audio.step == TL_STEP_FOUND &&
           (pass->video.step != TL_STEP_FOUND || pass->block.timestamp_ns < pass->image.position_ns);
}

bool tl_file_pass_gave_video(const struct tl_file_pass *pass);
bool tl_file_pass_gave_audio(const struct tl_file_pass *pass);

// Counts what was lost since the last call, and with `logs` logs it.
void tl_file_pass_report(struct tl_file_pass *pass, struct tl_context *ctx, bool logs);
