// wav/ has WavSink. This file is the node, which decides where silence goes and when a new file begins.
#include <math.h>
#include <signal.h>

#include "common/audio_input.h"
#include "common/builtins.h"
#include "common/recording_path.h"
#include "wav/wav_file.h"

// So that a sender which speaks once an hour, or one wrong timestamp, does not fill the disk.
#define LONGEST_SILENCE_S 10

struct wav_sink {
    struct tl_input *input;
    struct tl_bag bag;
    struct tl_wav_file file;
    bool has_failed;

    int64_t next_ns, tolerance_ns; // where the next block should begin, or TL_NO_TIME
    uint64_t gaps, long_gaps, overlaps;
};

static int end_file(struct tl_context *ctx, struct wav_sink *self, struct tl_error *err)
{
    bool has_sound = self->file.is_open && self->file.count;
    if (tl_wav_file_close(&self->file, err) < 0)
        return -1;
    if (has_sound)
        tl_log(ctx, TL_INFO, "wrote %s: %.3f s", self->file.path, (double)self->file.count / self->file.format.rate);
    return 0;
}

static int begin_file(struct tl_context *ctx, struct wav_sink *self, struct tl_audio_format format, const char *why,
                      struct tl_error *err)
{
    if (end_file(ctx, self, err) < 0 || tl_wav_file_open(&self->file, tl_config_text(ctx, "path"), format, err) < 0)
        return -1;
    tl_log(ctx, TL_INFO, "recording to %s, as %s at %d Hz in %d channels%s", self->file.path,
           format.type == TL_F32 ? "f32" : "i16", format.rate, format.channels, why);
    return 0;
}

// NULL is silence.
static int append(struct tl_context *ctx, struct wav_sink *self, const uint8_t *samples, int64_t count,
                  struct tl_error *err)
{
    struct tl_audio_format format = self->file.format;
    while (count > 0) {
        if (!tl_wav_file_room(&self->file) && begin_file(ctx, self, format, ", since a WAV file holds 4 GiB", err) < 0)
            return -1;
        int64_t room = tl_wav_file_room(&self->file), part = count < room ? count : room;
        if (tl_wav_file_append(&self->file, samples, part, err) < 0)
            return -1;
        samples = samples ? samples + (size_t)part * tl_audio_stride(format) : NULL;
        count -= part;
    }
    return 0;
}

// How many samples of silence belong before the block.
static int64_t silence_before(struct tl_context *ctx, struct wav_sink *self, const struct tl_audio *audio)
{
    bool is_timed = audio->timestamp_ns != TL_NO_TIME && self->next_ns != TL_NO_TIME;
    int64_t gap_ns = is_timed ? audio->timestamp_ns - self->next_ns : 0;
    if (gap_ns > LONGEST_SILENCE_S * TL_SECOND) {
        tl_audio_warn(ctx, &self->long_gaps, "the sound has a long gap, which the file shortens to 10 s of silence");
        return (int64_t)LONGEST_SILENCE_S * audio->format.rate;
    }
    if (gap_ns > (self->bag.follows_drop ? 0 : self->tolerance_ns)) {
        tl_audio_warn(ctx, &self->gaps, "the sound has a gap, which is silence in the file");
        return llround((double)gap_ns * audio->format.rate / TL_SECOND);
    }
    if (self->bag.follows_drop)
        tl_audio_warn(ctx, &self->gaps, "blocks were dropped, and the timestamps do not say how much sound that was");
    else if (gap_ns < -self->tolerance_ns)
        tl_audio_warn(ctx, &self->overlaps, "a block is stamped before the last one's end, and is written after it");
    return 0;
}

static int record(struct tl_context *ctx, struct wav_sink *self, const struct tl_audio *audio, struct tl_error *err)
{
    int status = 0;
    if (self->file.is_open && tl_audio_same_format(audio->format, self->file.format)) {
        status = append(ctx, self, NULL, silence_before(ctx, self, audio), err);
    } else {
        status = begin_file(ctx, self, audio->format, self->file.is_open ? ", since the format changed" : "", err);
        self->next_ns = TL_NO_TIME;
    }
    int64_t start_ns = audio->timestamp_ns != TL_NO_TIME ? audio->timestamp_ns : self->next_ns;
    self->next_ns = start_ns != TL_NO_TIME ? start_ns + tl_audio_duration_ns(audio) : TL_NO_TIME;
    self->tolerance_ns = tl_audio_gap_tolerance_ns(tl_audio_duration_ns(audio));
    return status < 0 ? -1 : append(ctx, self, audio->samples, audio->count, err);
}

static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)state;
    return tl_recording_path_check(tl_config_text(ctx, "path"), TL_RECORDING_WAV, false, err);
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct wav_sink *self = state;
    signal(SIGXFSZ, SIG_IGN); // so that a limit on file sizes is an error like any other
    self->input = tl_audio_input(ctx, "audio", err);
    return self->input ? tl_recording_path_check(tl_config_text(ctx, "path"), TL_RECORDING_WAV, true, err) : -1;
}

// A bad bag fails only this call. A file that cannot be written ends the node, which is started again.
static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct wav_sink *self = state;
    struct tl_audio audio;
    int found = self->has_failed ? 0 : tl_read(self->input, &self->bag, err);
    if (found <= 0)
        return found;
    if (tl_audio_bag_parse(&self->bag, &audio, err) < 0)
        return -1;
    self->has_failed = audio.count && record(ctx, self, &audio, err) < 0;
    if (self->has_failed) {
        tl_count_lost(ctx, 1);
        tl_abort(ctx, err);
    }
    return 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct wav_sink *self = state;
    tl_bag_free(&self->bag);
    return end_file(ctx, self, err);
}

static const struct tl_port inputs[] = {
    {.name = "audio", .capacity = 256, .help = "Audio of any rate, in blocks of any size"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "path",
     .type = TL_CONFIG_TEXT,
     .required = true,
     .help = "The file: absolute, under `~` or in the project. It may hold `strftime` fields"},
    {0},
};

static const struct tl_node_class tl_wav_sink = {
    .name = "WavSink",
    .help = "Records audio, unchanged, to WAV files that play even after a kill.",
    .inputs = inputs,
    .config = config,
    .state_size = sizeof(struct wav_sink),
    .check = check,
    .setup = setup,
    .process = process,
    .teardown = teardown,
};
TL_BUILTIN(tl_wav_sink);
