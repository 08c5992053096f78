// Opening a media file, and choosing its video and its audio.
#pragma once

#include <libavformat/avformat.h>

#include <tatolab/tatolab.h>

// Opens the one regular file at `path`, never a URL or anything that the file names.
// Returns NULL on failure, with the bare cause in `err`.
AVFormatContext *tl_container_open(const char *path, struct tl_error *err);
// Accepts NULL.
void tl_container_close(AVFormatContext *container);

// For a file that could not be played: replaces `err` if that is for its format, and no damage.
void tl_container_explain_format(const char *path, struct tl_error *err);

// The stream that a player would show. NULL when there is none, with the bare cause in `err`.
AVStream *tl_container_video(const AVFormatContext *container, struct tl_error *err);
// The same for the stream that a player would play.
AVStream *tl_container_audio(const AVFormatContext *container, struct tl_error *err);
