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

// The delay before playback starts, and so how late a later block may be.
#define PREBUFFER_NS (80 * TL_MILLISECOND)
// A lag that is off by less than this is left alone, so that the samples stay exact.
#define SLACK_NS (15 * TL_MILLISECOND)
#define CATCH_UP_NS (2 * TL_SECOND)
#define MAX_STRETCH 0.005
#define FULL_PAUSE_MS 10

struct speaker {
    struct tl_input *input, *flush;
    struct tl_bag bag;
    struct tl_alsa alsa;
    struct tl_audio_format source; // what the device was configured for
    struct tl_resampler *resampler;
    bool has_failed;

    int64_t start_ns; // when to start the device; 0 when nothing waits for that
    bool knows_lag;
    int64_t lag_ns;
    double drift_ns; // from that lag, smoothed
    uint64_t underruns;
    int64_t skipped_ns; // of a block that a waiting flush overtook
    int64_t flushed_ns; // all the sound that flushes threw away
};

static int start_pcm(struct speaker *self)
{
    bool was_waiting = self->start_ns != 0;
    self->start_ns = 0;
    self->knows_lag = false;
    return was_waiting && snd_pcm_state(self->alsa.pcm) == SND_PCM_STATE_PREPARED ? snd_pcm_start(self->alsa.pcm) : 0;
}

// Returns how many samples the device took, which after a pause may be none, or an error of ALSA's.
static int write_some(struct speaker *self, const struct tl_audio *audio)
{
    int moved = tl_alsa_write(&self->alsa, audio->samples, audio->count);
    if (tl_alsa_is_xrun(moved))
        return snd_pcm_prepare(self->alsa.pcm);
    if (moved > 0 && !self->start_ns && snd_pcm_state(self->alsa.pcm) == SND_PCM_STATE_PREPARED)
        self->start_ns = tl_now_ns() + PREBUFFER_NS;
    if (moved != 0)
        return moved;
    if (self->start_ns)
        return start_pcm(self);
    poll(NULL, 0, FULL_PAUSE_MS);
    return 0;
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
    if (status < 0 || (status = start_pcm(self)) < 0)
        return status;
    snd_pcm_sframes_t delay = 0;
    int64_t end_ns = 0;
    if (snd_pcm_delay(self->alsa.pcm, &delay) == 0 && delay > 0)
        end_ns = tl_now_ns() + tl_samples_to_ns(delay, self->alsa.format.rate) + FULL_PAUSE_MS * TL_MILLISECOND;
    while (tl_now_ns() < end_ns && !tl_input_queued(self->flush))
        poll(NULL, 0, FULL_PAUSE_MS);
    return tl_input_queued(self->flush) ? 0 : snd_pcm_drop(self->alsa.pcm);
}

// Before the run's next block is added.
static void correct_drift(struct tl_context *ctx, struct speaker *self, const struct tl_audio *next)
{
    int64_t due_ns = tl_resampler_end_ns(self->resampler), before = tl_now_ns();
    snd_pcm_sframes_t ready = 0, delay = 0;
    int status = snd_pcm_avail_delay(self->alsa.pcm, &ready, &delay);
    if (status == -EPIPE && due_ns != TL_NO_TIME && next->timestamp_ns != TL_NO_TIME)
        tl_audio_warn(ctx, &self->underruns, "sound came too late, and the speaker ran dry");
    // A device with no delay, such as a file, has no clock.
    if (status < 0 || delay <= 0 || self->start_ns || due_ns == TL_NO_TIME || tl_now_ns() - before > SLACK_NS)
        return;

    int64_t lag_ns = before + tl_samples_to_ns(delay, self->alsa.format.rate) - due_ns;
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
    snd_pcm_sframes_t delay = 0;
    if (snd_pcm_delay(self->alsa.pcm, &delay) < 0 || delay < 0)
        delay = 0;
    tl_resampler_end_run(self->resampler);
    int converted = tl_resampler_queued(self->resampler).count;
    tl_resampler_consume(self->resampler, converted);
    self->start_ns = 0;
    self->knows_lag = false;
    int status = snd_pcm_drop(self->alsa.pcm);
    check_status(ctx, self, status < 0 ? status : snd_pcm_prepare(self->alsa.pcm));
    return tl_samples_to_ns(delay + converted, self->alsa.format.rate);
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

    correct_drift(ctx, self, &audio);
    if (tl_resampler_push(self->resampler, &audio, self->bag.timestamp_ns, err) < 0)
        return -1;
    check_status(ctx, self, play_queued(self));
    return 0;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct speaker *self = state;
    flush_if_asked(ctx, self);
    int result = self->has_failed ? 0 : tl_read(self->input, &self->bag, err);
    if (result > 0)
        result = play(ctx, self, err);
    if (self->start_ns && tl_now_ns() >= self->start_ns)
        check_status(ctx, self, start_pcm(self));
    if (self->start_ns)
        tl_call_at(ctx, self->start_ns);
    return result;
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
    {.name = "audio", .help = "Sound of any rate, in blocks of any size"},
    {.name = "flush", .help = "Any bag silences the sound that is queued, in the link and in the device"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "device_id", .type = TL_CONFIG_TEXT, .fallback = "default", .help = "An ALSA device, such as `hw:0,0`"},
    {0},
};

static const struct tl_node_class tl_speaker_sink = {
    .name = "SpeakerSink",
    .help = "Plays sound on a sound device.",
    .inputs = inputs,
    .config = config,
    .state_size = sizeof(struct speaker),
    .setup = setup,
    .process = process,
    .stop = stop,
    .teardown = teardown,
};
TL_BUILTIN(tl_speaker_sink);
