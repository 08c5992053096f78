#include "client/inspect/wav.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "builtins/common/audio_bag.h"

#define MAX_DATA_SIZE (UINT32_MAX - 64) // sizes have 32 bits, and the largest counts the header too
#define JITTER_NS (5 * TL_MILLISECOND)

struct wav {
    struct tl_buffer path;
    int fd;
    struct tl_audio_format format;
    uint64_t blocks;
    size_t header_size, data_size;

    int64_t next_ns; // where the next block should begin, or TL_NO_TIME
    uint64_t jumps;
};

static void add_number(struct tl_buffer *out, size_t value, int size)
{
    for (int i = 0; i < size; i++)
        tl_buffer_add(out, &(uint8_t){(uint8_t)(value >> 8 * i)}, 1);
}

// Written again after each block, so that the file is whole even if the command is killed.
static int write_header(const struct wav *wav, size_t data_size)
{
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    bool is_float = wav->format.type == TL_F32;
    size_t stride = tl_audio_stride(wav->format), rate = (size_t)wav->format.rate;
    tl_buffer_add_text(&out, "RIFF");
    add_number(&out, wav->header_size - 8 + data_size, 4);
    tl_buffer_add_text(&out, "WAVEfmt ");
    add_number(&out, is_float ? 18 : 16, 4);
    add_number(&out, is_float ? 3 : 1, 2);
    add_number(&out, (size_t)wav->format.channels, 2);
    add_number(&out, rate, 4);
    add_number(&out, rate * stride, 4);
    add_number(&out, stride, 2);
    add_number(&out, is_float ? 32 : 16, 2);
    if (is_float) { // all but integer samples need the size of an extension, and their count
        add_number(&out, 0, 2);
        tl_buffer_add_text(&out, "fact");
        add_number(&out, 4, 4);
        add_number(&out, data_size / stride, 4);
    }
    tl_buffer_add_text(&out, "data");
    add_number(&out, data_size, 4);
    return out.failed || lseek(wav->fd, 0, SEEK_SET) < 0 ? -1 : tl_write_all(wav->fd, out.data, out.size);
}

static int create(struct wav *wav, const char *folder, const char *stem, struct tl_error *err)
{
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    unsigned number = 0;
    do {
        tl_buffer_clear(&wav->path);
        tl_buffer_printf(&wav->path, "%s%s%s-%06u.wav", folder, slash, stem, ++number);
        wav->fd = wav->path.failed ? -1 : open(wav->path.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (wav->fd < 0 && !wav->path.failed && errno == EEXIST);
    return wav->fd < 0 ? tl_fail_errno(err, "cannot write in the folder %s", folder) : 0;
}

static int append(struct wav *wav, const struct tl_audio *block, struct tl_error *err)
{
    size_t size = (size_t)block->count * tl_audio_stride(block->format);
    if (size > MAX_DATA_SIZE - wav->data_size)
        return tl_fail(err, "a WAV file holds 4 GiB at most. Record longer sound with an Mp4Sink");
    off_t end = (off_t)(wav->header_size + wav->data_size);
    if (lseek(wav->fd, end, SEEK_SET) < 0 || tl_write_all(wav->fd, block->samples, size) < 0 ||
        write_header(wav, wav->data_size + size) < 0) {
        tl_fail_errno(err, "cannot write %s", wav->path.data);
        return ftruncate(wav->fd, end) < 0 ? tl_fail(err, "%s, and it ends in part of a block", err->message) : -1;
    }
    wav->data_size += size;
    wav->blocks++;
    return 0;
}

static void follow_time(struct wav *wav, const struct tl_audio *block)
{
    bool is_stamped = block->timestamp_ns != TL_NO_TIME;
    wav->jumps += is_stamped && wav->next_ns != TL_NO_TIME && llabs(block->timestamp_ns - wav->next_ns) > JITTER_NS;
    wav->next_ns = is_stamped ? block->timestamp_ns + tl_audio_duration_ns(block) : TL_NO_TIME;
}

static int take_block(struct wav *wav, const struct tl_probe *probe, struct tl_error *err)
{
    struct tl_audio block;
    struct tl_bag bag = probe->bag;
    bag.source = probe->channel;
    if (tl_audio_bag_parse(&bag, &block, err) < 0)
        return tl_fail(err, "%s. See it with %s", err->message,
                       TL_NEXT_STEP(probe->call->caller, "tap", {"channel", probe->channel}, {"decode", "true"}));
    if (!wav->blocks) {
        wav->format = block.format;
        wav->header_size = block.format.type == TL_F32 ? 58 : 44;
    }
    if (!tl_audio_same_format(wav->format, block.format))
        return tl_fail(err, "%s changed its format to %d Hz, %d channels, %s. Run this again for a file of that",
                       probe->channel, block.format.rate, block.format.channels,
                       block.format.type == TL_F32 ? "f32" : "i16");
    if (append(wav, &block, err) < 0)
        return -1;
    follow_time(wav, &block);
    return 0;
}

static int await_block(struct tl_probe *probe, int64_t quiet_ns, struct tl_error *err)
{
    uint64_t missed = probe->missed;
    int status = tl_probe_next(probe, SIZE_MAX, probe->last_bag_ns + quiet_ns, err);
    if (status < 0)
        return status;
    if (probe->missed != missed)
        return tl_fail(err, "missed %ju blocks of %s, which were gone before they could be copied. Try again",
                       (uintmax_t)(probe->missed - missed), probe->channel);
    if (status > 0)
        return 0;
    if (probe->is_gone)
        return tl_fail(err, "%s has gone. See %s", probe->channel, TL_NEXT_STEP(probe->call->caller, "streams", {0}));
    return tl_fail(err, "%s sent nothing for %d s. See %s", probe->channel, (int)(quiet_ns / TL_SECOND),
                   TL_NEXT_STEP(probe->call->caller, "graph", {"stream", probe->address.stream}));
}

static int announce(const struct wav *wav, const struct tl_call *call, struct tl_error *err)
{
    if (wav->jumps)
        tl_call_note(call, "the blocks' timestamps jump in %ju places, so their sender lost or skipped sound there",
                     (uintmax_t)wav->jumps);
    json_auto_t *saved =
        json_pack("{sosIsIsisi}", "path", json_string_nocheck(wav->path.data), "blocks", (json_int_t)wav->blocks,
                  "sample_count", (json_int_t)(wav->data_size / tl_audio_stride(wav->format)), "sample_rate",
                  wav->format.rate, "channels", wav->format.channels);
    return tl_call_emit(call, (struct tl_item){saved}, err);
}

static int record(struct wav *wav, struct tl_probe *probe, uint64_t count, int64_t quiet_ns, struct tl_error *err)
{
    probe->outlasts_reloads = false; // what came after one would not follow on
    int status = take_block(wav, probe, err);
    while (status == 0 && wav->blocks < count && (status = await_block(probe, quiet_ns, err)) == 0)
        status = take_block(wav, probe, err);
    if (close(tl_take_fd(&wav->fd)) < 0)
        status = tl_fail_errno(err, "cannot write %s", wav->path.data);
    if (!wav->blocks) {
        unlink(wav->path.data);
        return status;
    }
    if (status == 0)
        return announce(wav, probe->call, err);
    announce(wav, probe->call, NULL);
    tl_fail(err, "only %ju of %ju blocks were saved: %s", (uintmax_t)wav->blocks, (uintmax_t)count, err->message);
    return status;
}

int tl_wav_save(struct tl_probe *probe, const char *stem, uint64_t count, int64_t quiet_ns, struct tl_error *err)
{
    const char *folder = tl_call_text(probe->call, "out");
    if (tl_json_get_int(probe->call->arguments, "every", 1) > 1)
        return tl_call_misused(err, "this output is sound, and --every would cut holes in it: leave that out");
    struct wav wav = {.next_ns = TL_NO_TIME};
    int status = create(&wav, folder, stem, err);
    if (status == 0)
        status = record(&wav, probe, count, quiet_ns, err);
    tl_buffer_free(&wav.path);
    return status;
}
