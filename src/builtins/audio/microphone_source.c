#include "audio/alsa_device.h"
#include "audio/resampler.h"
#include "common/audio_input.h"
#include "common/builtins.h"

#define BLOCKS_A_SECOND 50
#define BLOCK_NS (TL_SECOND / BLOCKS_A_SECOND)
// Sound servers report their delay only this accurately. A larger jump is an unreported overrun.
#define JITTER_NS (150 * TL_MILLISECOND)

struct microphone {
    struct tl_output *output;
    struct tl_alsa alsa;
    struct tl_resampler *resampler;
    struct tl_bag bag;
    void *block;
    int block_count;

    struct tl_audio_clock clock;
    int64_t last_read_ns; // when the device started, or last gave a block
    int64_t last_poll_ns;
    bool doubts_delay;
    uint64_t overruns;
};

// Discards what the device holds, since a sound server has been recording ever since it was configured.
static int start_pcm(struct microphone *self)
{
    int status = tl_alsa_reset(&self->alsa);
    if (status >= 0)
        status = snd_pcm_start(self->alsa.pcm);
    self->last_read_ns = self->last_poll_ns = tl_now_ns();
    self->clock = (struct tl_audio_clock){.next_ns = self->last_read_ns};
    return status;
}

static void send_queued(struct microphone *self)
{
    struct tl_audio audio = tl_resampler_queued(self->resampler);
    if (audio.count == 0)
        return;
    tl_audio_bag_start(&self->bag, &audio, 0);
    tl_write(self->output, &self->bag, audio.timestamp_ns);
    tl_resampler_consume(self->resampler, audio.count);
}

static void end_run(struct microphone *self)
{
    tl_resampler_end_run(self->resampler);
    send_queued(self);
}

static void count_overrun(struct tl_context *ctx, struct microphone *self, int64_t from_ns, int64_t resume_ns)
{
    int64_t blocks = (resume_ns - from_ns + BLOCK_NS / 2) / BLOCK_NS;
    tl_count_lost(ctx, blocks > 1 ? (uint64_t)blocks : 1);
    tl_audio_warn(ctx, &self->overruns, "the microphone overran, and sound was lost");
}

static int recover(struct tl_context *ctx, struct microphone *self)
{
    int64_t from_ns = self->clock.next_ns;
    end_run(self);
    int status = start_pcm(self);
    if (status < 0)
        return status;
    count_overrun(ctx, self, from_ns, self->last_read_ns);
    return 0;
}

// Sound servers report no overrun: PulseAudio keeps many seconds of old audio, and would send it in one burst. Its
// plugin counts to one sample short of the buffer, and after a suspension only once it has caught up with the server.
static bool has_overrun(const struct microphone *self, struct tl_alsa_level level, int64_t now)
{
    int64_t buffer_ns = tl_samples_to_ns(self->alsa.buffer_count, self->alsa.format.rate);
    return level.held >= self->alsa.buffer_count - 1 || now - self->last_poll_ns > buffer_ns;
}

// While a source is slow to wake, PulseAudio counts the wait as delay, and takes seconds to correct that.
static int64_t delay_ns(struct microphone *self, struct tl_alsa_level level, int64_t now)
{
    int rate = self->alsa.format.rate;
    if (!self->clock.is_running)
        self->doubts_delay = now - self->last_read_ns > JITTER_NS / 2;
    if (tl_samples_to_ns(level.delay - level.held, rate) < BLOCK_NS)
        self->doubts_delay = false;
    return tl_samples_to_ns(self->doubts_delay ? level.held : level.delay, rate);
}

// How long until a block is ready, or an error of ALSA's. `timestamp_ns` is when its first sample was captured.
static int64_t poll_device(struct microphone *self, int64_t *timestamp_ns)
{
    int64_t before = tl_now_ns();
    if (!self->alsa.has_clock) {
        *timestamp_ns = self->clock.next_ns;
        return *timestamp_ns + BLOCK_NS > before ? *timestamp_ns + BLOCK_NS - before : 0;
    }

    struct tl_alsa_level level;
    int status = tl_alsa_level(&self->alsa, &level);
    int64_t now = tl_now_ns();
    if (status < 0)
        return status;
    if (has_overrun(self, level, now))
        return -EPIPE;
    self->last_poll_ns = now;
    // If this process was preempted during the query, the delay cannot be tied to a time.
    bool is_vague = self->clock.is_running && now - before > BLOCK_NS;
    *timestamp_ns = is_vague ? TL_NO_TIME : now - delay_ns(self, level, now);
    if (level.held >= self->block_count)
        return 0;
    if (before - self->last_read_ns > TL_ALSA_TIMEOUT_NS)
        return -ETIMEDOUT;
    return tl_samples_to_ns(self->block_count - level.held, self->alsa.format.rate) + TL_MILLISECOND;
}

static int send_block(struct tl_context *ctx, struct microphone *self, struct tl_audio *audio, struct tl_error *err)
{
    struct tl_audio_clock expected = self->clock;
    self->last_read_ns = tl_now_ns();
    tl_audio_clock_stamp(&self->clock, audio, JITTER_NS);
    if (expected.is_running && audio->timestamp_ns - expected.next_ns > JITTER_NS)
        count_overrun(ctx, self, expected.next_ns, audio->timestamp_ns);
    if (tl_resampler_breaks(self->resampler, audio, NULL))
        end_run(self);
    if (tl_resampler_push(self->resampler, audio, 0, err) < 0)
        return -1;
    send_queued(self);
    return 0;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct microphone *self = state;
    struct tl_audio audio = {.format = self->alsa.format, .samples = self->block};
    int64_t wait_ns = poll_device(self, &audio.timestamp_ns);
    if (wait_ns > 0) {
        tl_call_at(ctx, tl_now_ns() + wait_ns);
        return 0;
    }

    int status = wait_ns < 0 ? (int)wait_ns : tl_alsa_read(&self->alsa, self->block, self->block_count);
    if (status > 0) {
        audio.count = status;
        return send_block(ctx, self, &audio, err);
    }
    if (tl_alsa_is_xrun(status))
        status = recover(ctx, self);
    if (status < 0)
        tl_alsa_abort(&self->alsa, ctx, status);
    tl_call_at(ctx, tl_now_ns() + BLOCK_NS);
    return 0;
}

static int open_all(struct tl_context *ctx, struct microphone *self, struct tl_error *err)
{
    struct tl_audio_format wanted = {TL_I16, (int)tl_config_int(ctx, "sample_rate"),
                                     (int)tl_config_int(ctx, "channels")};
    if (!(self->output = tl_output(ctx, "audio", err)) ||
        tl_alsa_open(&self->alsa, ctx, SND_PCM_STREAM_CAPTURE, err) < 0 ||
        tl_alsa_configure(&self->alsa, wanted, err) < 0)
        return -1;

    struct tl_audio_format format = self->alsa.format;
    tl_log(ctx, TL_INFO, "recording from %s, which gives %s at %d Hz in %d channels", self->alsa.name,
           snd_pcm_format_name(self->alsa.native), format.rate, format.channels);
    self->block_count = format.rate / BLOCKS_A_SECOND;
    if (self->block_count > self->alsa.buffer_count / 2)
        self->block_count = (self->alsa.buffer_count + 1) / 2;
    self->block = calloc((size_t)self->block_count, tl_audio_stride(format));
    if (!self->block)
        return tl_fail_errno(err, "cannot record from %s", self->alsa.name);
    wanted.type = format.type;
    self->resampler = tl_resampler_new(wanted, err);
    return self->resampler ? 0 : -1;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct microphone *self = state;
    tl_alsa_close(&self->alsa);
    tl_resampler_free(self->resampler);
    tl_bag_free(&self->bag);
    free(self->block);
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    if (open_all(ctx, state, err) == 0)
        return 0;
    teardown(ctx, state, NULL);
    return -1;
}

// Not in `setup`, or the device would overrun while other nodes are still being set up.
static int start(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx;
    struct microphone *self = state;
    int status = start_pcm(self);
    return status < 0 ? tl_alsa_fail(&self->alsa, status, err) : 0;
}

static int stop(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    end_run(state);
    return 0;
}

static const struct tl_config_field config[] = {
    {.name = "device_id", .type = TL_CONFIG_TEXT, .fallback = "default", .help = "An ALSA device, such as `hw:1,0`"},
    {.name = "sample_rate",
     .type = TL_CONFIG_INT,
     .fallback = "48000",
     .min = 8000,
     .max = 384000,
     .help = "Samples a second, converted if the device lacks that rate"},
    {.name = "channels",
     .type = TL_CONFIG_INT,
     .fallback = "1",
     .min = 1,
     .max = TL_AUDIO_MAX_CHANNELS,
     .help = "How many channels, mixed if the device lacks that number"},
    {0},
};

static const struct tl_node_class tl_microphone_source = {
    .name = "MicrophoneSource",
    .help = "Records from an audio device.",
    .execution = TL_CONTINUOUS,
    .outputs =
        (const struct tl_port[]){{.name = "audio", .help = "Blocks of about 20 ms, timestamped at capture"}, {0}},
    .config = config,
    .state_size = sizeof(struct microphone),
    .setup = setup,
    .start = start,
    .process = process,
    .stop = stop,
    .teardown = teardown,
};
TL_BUILTIN(tl_microphone_source);
