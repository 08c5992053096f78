// A WAV file that is whole after every call, so that it plays even if the process is killed.
#pragma once

#include <limits.h>

#include "common/audio_bag.h"

// Starts zeroed.
struct tl_wav_file {
    bool is_open;
    int fd;
    char path[PATH_MAX];
    struct tl_audio_format format;
    int64_t count; // samples per channel
};

// Makes a new file by a pattern of recording_path.h.
int tl_wav_file_open(struct tl_wav_file *file, const char *pattern, struct tl_audio_format format,
                     struct tl_error *err);
// Deletes a file that has no samples. Accepts one that is not open.
int tl_wav_file_close(struct tl_wav_file *file, struct tl_error *err);

// How many more samples it takes: a WAV file's sizes have 32 bits.
int64_t tl_wav_file_room(const struct tl_wav_file *file);
// Adds samples for which it has room, or with NULL silence. After a failure the file is as it was.
int tl_wav_file_append(struct tl_wav_file *file, const void *samples, int64_t count, struct tl_error *err);
