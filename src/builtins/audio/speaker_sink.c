// Drift compensation: the sender's clock and the device's differ, so its buffer would underrun or fill up. Playing
// slightly faster or slower keeps the latency from timestamp to playback constant. Keeping the buffer's level constant
// instead would speed up a sender that is merely ahead, such as a file.
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "audio/alsa_device.h"
#include "audio/resampler.h"
#include "common/audio_input.h"
#include "common/builtins.h"
#include "common/util.h"

// The silence before each sound, and so how late a later block may be. Starting the device late would do on a card, but
// PulseAudio plays a sample as soon as it has it, and skips those that it was not given in time.
#define PREBUFFER_NS (80 * TL_MILLISECOND)
// A lag that is off by less than this is left alone, so that the samples stay exact.
#define SLACK_NS (15 * TL_MILLISECOND)
#define CATCH_UP_NS (2 * TL_SECOND)
#define MAX_STRETCH 0.005
#define FULL_PAUSE_MS 10
// How much later than it said a device may finish. A sound server first has to route a new stream.
#define DRAIN_GRACE_NS (250 * TL_MILLISECOND)

struct speaker {
    struct tl_input *input, *flush;
    struct tl_bag bag;
    struct tl_alsa alsa;
    struct tl_audio_format source; // what the device was configured for
    struct tl_resampler *resampler;
    bool has_failed;

    bool is_playing;
    int64_t given;  // the samples since the device started, without the silence
    int64_t dry_ns; // when it will have played them
    bool knows_lag;
    int64_t lag_ns;
    double drift_ns; // from that lag, smoothed
    uint64_t underruns;
    int64_t skipped_ns; // of a block that a waiting flush overtook
    int64_t flushed_ns; // all the sound that flushes threw away
};

static int64_t duration_ns(const struct speaker *self, int64_t count)
{
    return tl_samples_to_ns(count, self->alsa.format.rate);
}

static int start_pcm(struct speaker *self)
{
    int count = (int)(PREBUFFER_NS * self->alsa.format.rate / TL_SECOND);
    int status = tl_alsa_reset(&self->alsa);
    if (status >= 0 && self->alsa.has_clock)
        status = tl_alsa_write_silence(&self->alsa, count);
    if (status < 0 || (status = snd_pcm_start(self->alsa.pcm)) < 0)
        return status;
    self->is_playing = true;
    self->given = 0;
    self->dry_ns = tl_now_ns() + PREBUFFER_NS;
    self->knows_lag = false;
    return 0;
}

static int stop_pcm(struct speaker *self)
{
    bool was_playing = self->is_playing;
    self->is_playing = false;
    return was_playing ? snd_pcm_drop(self->alsa.pcm) : 0;
}

static void update_dry_time(struct speaker *self)
{
    struct tl_alsa_level level;
    if (tl_alsa_level(&self->alsa, &level) == 0)
        self->dry_ns = tl_now_ns() + duration_ns(self, level.delay);
}

// PipeWire's PulseAudio server reports no underrun, and its level never quite falls to 0, so the time has to tell.
static bool has_run_dry(const struct speaker *self)
{
    struct tl_alsa_level level;
    int64_t now = tl_now_ns();
    int status = tl_alsa_level(&self->alsa, &level);
    if (status < 0)
        return tl_alsa_is_xrun(status);
    return self->alsa.has_clock && now > self->dry_ns && level.held < self->alsa.buffer_count / 4;
}

// Returns how many samples the device took, which after a pause may be none, or an error of ALSA's.
static int write_some(struct speaker *self, const struct tl_audio *audio)
{
    int moved = self->is_playing && !has_run_dry(self) ? 0 : start_pcm(self);
    if (moved == 0)
        moved = tl_alsa_write(&self->alsa, audio->samples, audio->count);
    if (tl_alsa_is_xrun(moved)) {
        self->is_playing = false;
        return 0;
    }
    if (moved > 0) {
        self->given += moved;
        update_dry_time(self);
    }
    if (moved == 0)
        poll(NULL, 0, FULL_PAUSE_MS);
    return moved;
}

// Returns early for a flush, since one block may last for minutes.
static int play_queued(struct speaker *self)
{
    int tries = 0; // counted rather than timed, since this process may itself be held up
    for (struct tl_audio queued;
         (queued = tl_resampler_queued(self->resampler)).count && !tl_input_queued(self->flush);) {
        int moved = write_some(self, &queued);
        if (moved < 0)
            return moved;
        tl_resampler_consume(self->resampler, moved);
        tries = moved ? 0 : tries + 1;
        if (tries > TL_ALSA_TIMEOUT_NS / TL_MILLISECOND / FULL_PAUSE_MS)
            return -ETIMEDOUT;
    }
    return 0;
}

static int end_run(struct speaker *self)
{
    self->knows_lag = false;
    tl_resampler_end_run(self->resampler);
    return play_queued(self);
}

// Plays all that it holds and stops the device, unless a flush comes first.
static int drain(struct speaker *self)
{
    int status = end_run(self);
    if (status < 0)
        return status;
    int64_t limit_ns = self->dry_ns + DRAIN_GRACE_NS;
    while (self->is_playing && self->alsa.has_clock && !tl_input_queued(self->flush)) {
        update_dry_time(self);
        int64_t now = tl_now_ns();
        if (now > self->dry_ns + FULL_PAUSE_MS * TL_MILLISECOND || now > limit_ns)
            break;
        poll(NULL, 0, FULL_PAUSE_MS);
    }
    return tl_input_queued(self->flush) ? 0 : stop_pcm(self);
}

// Before the run's next block is added.
static void correct_drift(struct speaker *self)
{
    int64_t due_ns = tl_resampler_end_ns(self->resampler), before = tl_now_ns();
    struct tl_alsa_level level;
    if (!self->is_playing || !self->alsa.has_clock || due_ns == TL_NO_TIME || tl_alsa_level(&self->alsa, &level) < 0 ||
        tl_now_ns() - before > SLACK_NS)
        return;

    int64_t lag_ns = before + duration_ns(self, level.delay) - due_ns;
    if (!self->knows_lag) {
        self->lag_ns = lag_ns;
        self->drift_ns = 0;
        self->knows_lag = true;
    }
    self->drift_ns += ((double)(lag_ns - self->lag_ns) - self->drift_ns) / 8;
    double excess_ns = copysign(fmax(fabs(self->drift_ns) - SLACK_NS, 0), self->drift_ns);
    tl_resampler_stretch(self->resampler, fmax(fmin(-excess_ns / CATCH_UP_NS, MAX_STRETCH), -MAX_STRETCH));
}

static int configure(struct tl_context *ctx, struct speaker *self, struct tl_audio_format source, struct tl_error *err)
{
    tl_resampler_free(self->resampler);
    self->resampler = NULL;
    // Devices disagree on the order of further channels.
    struct tl_audio_format wanted = {source.type, source.rate, source.channels < 2 ? 1 : 2};
    if (tl_alsa_configure(&self->alsa, wanted, err) < 0 ||
        !(self->resampler = tl_resampler_new(self->alsa.format, err)))
        return -1;
    self->source = source;
    tl_log(ctx, TL_INFO, "playing on %s, as %s at %d Hz in %d channels", self->alsa.name,
           snd_pcm_format_name(self->alsa.native), self->alsa.format.rate, self->alsa.format.channels);
    return 0;
}

static bool check_status(struct tl_context *ctx, struct speaker *self, int status)
{
    if (status < 0) {
        self->has_failed = true;
        tl_alsa_abort(&self->alsa, ctx, status);
    }
    return status >= 0;
}

// Returns how much sound that was.
static int64_t silence_device(struct tl_context *ctx, struct speaker *self)
{
    if (!self->resampler)
        return 0;
    struct tl_alsa_level level;
    int64_t unplayed = 0;
    if (self->is_playing && !has_run_dry(self) && tl_alsa_level(&self->alsa, &level) == 0)
        unplayed = level.delay < self->given ? level.delay : self->given;
    tl_resampler_end_run(self->resampler);
    int converted = tl_resampler_queued(self->resampler).count;
    tl_resampler_consume(self->resampler, converted);
    check_status(ctx, self, stop_pcm(self));
    return duration_ns(self, unplayed + converted);
}

static void log_flush(struct tl_context *ctx, struct speaker *self, int64_t discarded_ns, int64_t blocks)
{
    char message[64];
    self->flushed_ns += discarded_ns;
    snprintf(message, sizeof message, "a flush threw away %.3f s of sound", (double)discarded_ns / TL_SECOND);
    tl_bag_clear(&self->bag);
    tl_pack_map(&self->bag, 3);
    tl_put_int(&self->bag, "flushed_ns", discarded_ns);
    tl_put_int(&self->bag, "queued_bags", blocks);
    tl_put_int(&self->bag, "total_flushed_ns", self->flushed_ns);
    tl_log_write(ctx, &(struct tl_log_entry){
                          .level = TL_INFO, .message = message, .message_size = strlen(message), .attrs = &self->bag});
}

static void flush_if_asked(struct tl_context *ctx, struct speaker *self)
{
    uint64_t requests = tl_input_queued(self->flush);
    if (!requests)
        return;
    // Counted first: a writer that was waiting for room would keep a loop going for as long as it has sound.
    int64_t blocks = (int64_t)tl_input_queued(self->input), discarded_ns = self->skipped_ns + silence_device(ctx, self);
    struct tl_error ignored;
    struct tl_audio audio;
    self->skipped_ns = 0;
    for (; requests; requests--)
        tl_read(self->flush, &self->bag, &ignored);
    for (int64_t i = 0; i < blocks; i++)
        if (tl_read(self->input, &self->bag, &ignored) > 0 && tl_audio_bag_parse(&self->bag, &audio, &ignored) == 0)
            discarded_ns += tl_audio_duration_ns(&audio);
    if (discarded_ns || blocks)
        log_flush(ctx, self, discarded_ns, blocks);
}

// Whether a flush cut short the wait for the sound before this block. The block then goes with that sound.
static bool is_overtaken(struct speaker *self, const struct tl_audio *audio)
{
    bool is_asked = tl_input_queued(self->flush);
    self->skipped_ns += is_asked ? tl_audio_duration_ns(audio) : 0;
    return is_asked;
}

static int play(struct tl_context *ctx, struct speaker *self, struct tl_error *err)
{
    struct tl_audio audio;
    if (tl_audio_bag_parse(&self->bag, &audio, err) < 0)
        return -1;
    if (!self->resampler || !tl_audio_same_format(audio.format, self->source)) {
        if (self->resampler && (!check_status(ctx, self, drain(self)) || is_overtaken(self, &audio)))
            return 0;
        if (configure(ctx, self, audio.format, err) < 0) {
            tl_abort(ctx, err);
            return 0;
        }
    }
    if (tl_resampler_breaks(self->resampler, &audio, &self->bag) &&
        (!check_status(ctx, self, end_run(self)) || is_overtaken(self, &audio)))
        return 0;

    bool is_dry = self->is_playing && has_run_dry(self);
    // A block that goes on from the last was late. Any other begins a new sound.
    bool is_late = is_dry && tl_resampler_end_ns(self->resampler) != TL_NO_TIME && audio.timestamp_ns != TL_NO_TIME;
    if (!is_dry)
        correct_drift(self);
    if (tl_resampler_push(self->resampler, &audio, self->bag.timestamp_ns, err) < 0)
        return -1;
    if (check_status(ctx, self, play_queued(self)) && is_late)
        tl_audio_warn(ctx, &self->underruns, "sound came too late, and the speaker ran dry");
    return 0;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct speaker *self = state;
    flush_if_asked(ctx, self);
    int result = self->has_failed ? 0 : tl_read(self->input, &self->bag, err);
    return result > 0 ? play(ctx, self, err) : result;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct speaker *self = state;
    self->input = tl_audio_input(ctx, "audio", err);
    self->flush = self->input ? tl_input(ctx, "flush", err) : NULL;
    return self->flush ? tl_alsa_open(&self->alsa, ctx, SND_PCM_STREAM_PLAYBACK, err) : -1;
}

static int stop(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)err;
    struct speaker *self = state;
    if (self->resampler && !self->has_failed)
        check_status(ctx, self, drain(self));
    if (!self->has_failed)
        flush_if_asked(ctx, self);
    return 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct speaker *self = state;
    tl_alsa_close(&self->alsa);
    tl_resampler_free(self->resampler);
    tl_bag_free(&self->bag);
    return 0;
}

static const struct tl_port inputs[] = {
    {.name = "audio", .help = "Audio of any rate, in blocks of any size"},
    {.name = "flush", .help = "Any bag silences the audio that is queued, in the link and in the device"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "device_id", .type = TL_CONFIG_TEXT, .fallback = "default", .help = "An ALSA device, such as `hw:0,0`"},
    {0},
};

static const struct tl_node_class tl_speaker_sink = {
    .name = "SpeakerSink",
    .help = "Plays audio on an audio device.",
    .inputs = inputs,
    .config = config,
    .state_size = sizeof(struct speaker),
    .setup = setup,
    .process = process,
    .stop = stop,
    .teardown = teardown,
};
TL_BUILTIN(tl_speaker_sink);
