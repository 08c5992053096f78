#include "wav/wav_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/recording_path.h"

#define INTEGER_HEADER_SIZE 44
#define FLOAT_HEADER_SIZE 58

static off_t size_with(const struct tl_wav_file *file, int64_t count)
{
    return (file->format.type == TL_F32 ? FLOAT_HEADER_SIZE : INTEGER_HEADER_SIZE) +
           count * (off_t)tl_audio_stride(file->format);
}

static int write_at(int fd, const uint8_t *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, data + done, size - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

static void put_number(uint8_t **at, int64_t value, int size)
{
    for (int i = 0; i < size; i++)
        *(*at)++ = (uint8_t)(value >> 8 * i);
}

static void put_tag(uint8_t **at, const char *tag)
{
    *at = mempcpy(*at, tag, strlen(tag));
}

static int write_header(const struct tl_wav_file *file, int64_t count)
{
    uint8_t header[FLOAT_HEADER_SIZE], *at = header;
    bool is_float = file->format.type == TL_F32;
    int64_t stride = (int64_t)tl_audio_stride(file->format);
    put_tag(&at, "RIFF");
    put_number(&at, size_with(file, count) - 8, 4);
    put_tag(&at, "WAVEfmt ");
    put_number(&at, is_float ? 18 : 16, 4);
    put_number(&at, is_float ? 3 : 1, 2);
    put_number(&at, file->format.channels, 2);
    put_number(&at, file->format.rate, 4);
    put_number(&at, file->format.rate * stride, 4);
    put_number(&at, stride, 2);
    put_number(&at, is_float ? 32 : 16, 2);
    if (is_float) { // all but integer samples need the size of an extension, and their count
        put_number(&at, 0, 2);
        put_tag(&at, "fact");
        put_number(&at, 4, 4);
        put_number(&at, count, 4);
    }
    put_tag(&at, "data");
    put_number(&at, count * stride, 4);
    return write_at(file->fd, header, (size_t)(at - header), 0);
}

static int fail_to_write(const struct tl_wav_file *file, struct tl_error *err)
{
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    return tl_fail(err, "cannot write %s: %s%s%s", file->path, strerror(errno),
                   file->count ? ". What it holds still plays" : "",
                   is_full ? ". The disk is full: free some space, and recording goes on in a new file" : "");
}

int tl_wav_file_open(struct tl_wav_file *file, const char *pattern, struct tl_audio_format format, struct tl_error *err)
{
    *file = (struct tl_wav_file){.format = format};
    file->fd = tl_recording_path_create(pattern, file->path, err);
    file->is_open = file->fd >= 0;
    if (!file->is_open)
        return -1;
    return write_header(file, 0) < 0 ? fail_to_write(file, err) : 0;
}

int tl_wav_file_close(struct tl_wav_file *file, struct tl_error *err)
{
    if (!file->is_open)
        return 0;
    file->is_open = false;
    if (!file->count)
        unlink(file->path);
    return close(file->fd) < 0 ? fail_to_write(file, err) : 0;
}

int64_t tl_wav_file_room(const struct tl_wav_file *file)
{
    return (UINT32_MAX - size_with(file, file->count)) / (int64_t)tl_audio_stride(file->format);
}

// The samples go first, so that the header never claims more than there is.
int tl_wav_file_append(struct tl_wav_file *file, const void *samples, int64_t count, struct tl_error *err)
{
    off_t end = size_with(file, file->count), new_end = size_with(file, file->count + count);
    int status = samples ? write_at(file->fd, samples, (size_t)(new_end - end), end) : ftruncate(file->fd, new_end);
    if (status == 0 && write_header(file, file->count + count) == 0) {
        file->count += count;
        return 0;
    }
    fail_to_write(file, err);
    return ftruncate(file->fd, end) < 0 ? tl_fail(err, "%s. It ends in part of a block", err->message) : -1;
}
