#include "audio/alsa_device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_US 250000
#define PERIOD_US 10000

static struct tl_context *node;

// Keeps ALSA's messages off stderr: our own error says what matters.
TL_PRINTF(5, 6)
static void on_message(const char *file, int line, const char *function, int status, const char *format, ...)
{
    (void)file, (void)line, (void)function, (void)status;
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tl_log(node, TL_DEBUG, "ALSA: %s", text);
}

static const char *advice_for(int status)
{
    int first_card = -1;
    if (status == -ECONNREFUSED || status == -EHOSTDOWN)
        return "Its sound server is not running, or not for this user. Start PipeWire or PulseAudio";
    if (status == -EBUSY)
        return "Close the program that is using it, or use the device `default`, which can be shared";
    if (status == -EACCES || status == -EPERM)
        return "Add this user to the group `audio`";
    if (snd_card_next(&first_card) < 0 || first_card < 0)
        return "This machine has no sound card that this user can see. Plug one in; `tatolab devices` lists them";
    return "Plug it in, or set `device_id` to one that `tatolab devices` lists";
}

// A name such as `default` can hide any chain of plugins, and only the dump lists them all.
static int identify(struct tl_alsa *alsa)
{
    snd_output_t *output;
    int status = snd_output_buffer_open(&output);
    if (status < 0)
        return status;
    snd_pcm_dump(alsa->pcm, output);
    char *text;
    if ((status = snd_output_putc(output, '\0')) >= 0) {
        snd_output_buffer_string(output, &text);
        alsa->is_server = strstr(text, "PulseAudio") || strstr(text, "PipeWire");
        alsa->has_clock = !strstr(text, "Null PCM");
    }
    snd_output_close(output);
    return status;
}

int tl_alsa_open(struct tl_alsa *alsa, struct tl_context *ctx, snd_pcm_stream_t direction, struct tl_error *err)
{
    node = ctx;
    snd_lib_error_set_handler(on_message);
    alsa->name = tl_config_text(ctx, "device_id");
    alsa->role = direction == SND_PCM_STREAM_CAPTURE ? "microphone" : "speaker";
    int status = snd_pcm_open(&alsa->pcm, alsa->name, direction, SND_PCM_NONBLOCK);
    if (status >= 0) {
        if ((status = identify(alsa)) >= 0)
            return 0;
        snd_pcm_close(alsa->pcm);
    }
    alsa->pcm = NULL;
    return tl_fail(err, "cannot open the %s %s: %s. %s", alsa->role, alsa->name,
                   status == -ENOENT ? "there is no such device" : snd_strerror(status), advice_for(status));
}

// ALSA's global config is left to the process's exit. Freeing it unloads the plugins, and PipeWire's leaks when
// unloaded.
void tl_alsa_close(struct tl_alsa *alsa)
{
    if (alsa->pcm)
        snd_pcm_close(alsa->pcm);
    free(alsa->scratch);
    *alsa = (struct tl_alsa){0};
}

static int choose_samples(struct tl_alsa *alsa, snd_pcm_hw_params_t *params, enum tl_sample_type wanted)
{
    const snd_pcm_format_t choices[] = {
        wanted == TL_F32 ? SND_PCM_FORMAT_FLOAT_LE : SND_PCM_FORMAT_S16_LE,
        SND_PCM_FORMAT_S32_LE,
        SND_PCM_FORMAT_S24_3LE,
        SND_PCM_FORMAT_S24_LE,
        SND_PCM_FORMAT_FLOAT_LE,
        SND_PCM_FORMAT_S16_LE,
    };
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if (snd_pcm_hw_params_test_format(alsa->pcm, params, choices[i]) == 0) {
            alsa->native = choices[i];
            alsa->format.type = alsa->native == SND_PCM_FORMAT_S16_LE ? TL_I16 : TL_F32;
            return snd_pcm_hw_params_set_format(alsa->pcm, params, alsa->native);
        }
    return -EINVAL;
}

static int set_hardware(struct tl_alsa *alsa, struct tl_audio_format wanted)
{
    snd_pcm_t *pcm = alsa->pcm;
    unsigned rate = (unsigned)wanted.rate, channels = (unsigned)wanted.channels;
    unsigned buffer_us = BUFFER_US, period_us = PERIOD_US;
    snd_pcm_uframes_t buffer_count = 0;
    snd_pcm_hw_params_t *params;
    snd_pcm_hw_params_alloca(&params);

    int status;
    if ((status = snd_pcm_hw_params_any(pcm, params)) < 0 ||
        (status = snd_pcm_hw_params_set_rate_resample(pcm, params, 0)) < 0 || // ours is better than ALSA's
        (status = snd_pcm_hw_params_set_access(pcm, params, SND_PCM_ACCESS_RW_INTERLEAVED)) < 0 ||
        (status = choose_samples(alsa, params, wanted.type)) < 0 ||
        (status = snd_pcm_hw_params_set_channels_near(pcm, params, &channels)) < 0 ||
        (status = snd_pcm_hw_params_set_rate_near(pcm, params, &rate, NULL)) < 0 ||
        (status = snd_pcm_hw_params_set_buffer_time_near(pcm, params, &buffer_us, NULL)) < 0 ||
        (status = snd_pcm_hw_params_set_period_time_near(pcm, params, &period_us, NULL)) < 0 ||
        (status = snd_pcm_hw_params(pcm, params)) < 0 ||
        (status = snd_pcm_hw_params_get_buffer_size(params, &buffer_count)) < 0)
        return status;

    alsa->format.rate = (int)rate;
    alsa->format.channels = (int)channels;
    alsa->buffer_count = (int)buffer_count;
    return channels <= TL_AUDIO_MAX_CHANNELS ? 0 : -EINVAL;
}

// No automatic start, and an underrun plays silence rather than stale samples.
static int set_software(snd_pcm_t *pcm)
{
    snd_pcm_uframes_t never = 0;
    snd_pcm_sw_params_t *params;
    snd_pcm_sw_params_alloca(&params);

    int status;
    if ((status = snd_pcm_sw_params_current(pcm, params)) < 0 ||
        (status = snd_pcm_sw_params_get_boundary(params, &never)) < 0 ||
        (status = snd_pcm_sw_params_set_start_threshold(pcm, params, never)) < 0 ||
        (status = snd_pcm_sw_params_set_silence_size(pcm, params, never)) < 0)
        return status;
    return snd_pcm_sw_params(pcm, params);
}

int tl_alsa_configure(struct tl_alsa *alsa, struct tl_audio_format wanted, struct tl_error *err)
{
    int status = set_hardware(alsa, wanted);
    if (status >= 0)
        status = set_software(alsa->pcm);
    if (status < 0 && alsa->is_server && status != -EINVAL)
        return tl_alsa_fail(alsa, status, err);
    if (status < 0)
        return tl_fail(err, "cannot set up the %s %s: %s. If it is plugged in, try its `plughw:` name, which converts",
                       alsa->role, alsa->name, snd_strerror(status));
    free(alsa->scratch);
    alsa->scratch = calloc((size_t)alsa->buffer_count, tl_audio_stride(alsa->format));
    return alsa->scratch ? 0 : tl_fail_errno(err, "cannot set up the %s %s", alsa->role, alsa->name);
}

int tl_alsa_reset(struct tl_alsa *alsa)
{
    snd_pcm_drop(alsa->pcm); // a device that cannot stop cannot be prepared either
    int status = snd_pcm_prepare(alsa->pcm);
    // PipeWire's plugin reports a lost server only as an xrun that nothing clears.
    return status >= 0 && snd_pcm_avail(alsa->pcm) == -EPIPE ? -ECONNRESET : status;
}

int tl_alsa_level(const struct tl_alsa *alsa, struct tl_alsa_level *level)
{
    snd_pcm_sframes_t ready = 0, delay = 0;
    int status = snd_pcm_avail_delay(alsa->pcm, &ready, &delay);
    // PulseAudio's plugin knows no delay for a new stream until the server has sent its timing.
    if (status == -EIO && (ready = snd_pcm_avail(alsa->pcm)) >= 0)
        status = 0;
    if (status < 0)
        return ready < 0 ? (int)ready : status;
    level->held = (int)(snd_pcm_stream(alsa->pcm) == SND_PCM_STREAM_CAPTURE ? ready : alsa->buffer_count - ready);
    level->delay = delay > level->held ? (int)delay : level->held;
    return 0;
}

// Many USB devices have only 24- or 32-bit integers, which the stream sees as floats.
static bool is_wide(const struct tl_alsa *alsa)
{
    return alsa->native != SND_PCM_FORMAT_S16_LE && alsa->native != SND_PCM_FORMAT_FLOAT_LE;
}

static void from_wide(const struct tl_alsa *alsa, float *samples, int count)
{
    size_t size = (size_t)snd_pcm_format_physical_width(alsa->native) / 8;
    int shift = 32 - snd_pcm_format_width(alsa->native);
    for (size_t i = 0; i < (size_t)count * (size_t)alsa->format.channels; i++) {
        uint32_t bits = 0;
        memcpy(&bits, alsa->scratch + i * size, size);
        samples[i] = (float)(int32_t)(bits << shift) * 0x1p-31F;
    }
}

static void to_wide(struct tl_alsa *alsa, const float *samples, int count)
{
    size_t size = (size_t)snd_pcm_format_physical_width(alsa->native) / 8;
    int shift = 32 - snd_pcm_format_width(alsa->native);
    for (size_t i = 0; i < (size_t)count * (size_t)alsa->format.channels; i++) {
        double level = isnan(samples[i]) ? 0 : fmax(fmin(samples[i] * 0x1p31, INT32_MAX), INT32_MIN);
        int32_t bits = (int32_t)level >> shift;
        memcpy(alsa->scratch + i * size, &bits, size);
    }
}

static snd_pcm_uframes_t clamp_count(const struct tl_alsa *alsa, int count)
{
    return (snd_pcm_uframes_t)(count < alsa->buffer_count ? count : alsa->buffer_count);
}

int tl_alsa_read(struct tl_alsa *alsa, void *samples, int count)
{
    int moved = (int)snd_pcm_readi(alsa->pcm, is_wide(alsa) ? alsa->scratch : samples, clamp_count(alsa, count));
    if (moved > 0 && is_wide(alsa))
        from_wide(alsa, samples, moved);
    return moved == -EAGAIN ? 0 : moved;
}

int tl_alsa_write(struct tl_alsa *alsa, const void *samples, int count)
{
    snd_pcm_uframes_t offered = clamp_count(alsa, count);
    if (is_wide(alsa))
        to_wide(alsa, samples, (int)offered);
    int moved = (int)snd_pcm_writei(alsa->pcm, is_wide(alsa) ? alsa->scratch : samples, offered);
    return moved == -EAGAIN ? 0 : moved;
}

int tl_alsa_write_silence(struct tl_alsa *alsa, int count)
{
    snd_pcm_uframes_t offered = clamp_count(alsa, count);
    memset(alsa->scratch, 0, offered * tl_audio_stride(alsa->format));
    int moved = (int)snd_pcm_writei(alsa->pcm, alsa->scratch, offered);
    return moved == -EAGAIN ? 0 : moved;
}

int tl_alsa_fail(const struct tl_alsa *alsa, long status, struct tl_error *err)
{
    const char *cause = status == -ETIMEDOUT ? "it moves no sound" : snd_strerror((int)status);
    if (alsa->is_server)
        return tl_fail(err, "the %s %s has stopped: %s. Check that its sound server is running and has the device",
                       alsa->role, alsa->name, cause);
    if (status == -ENODEV || snd_pcm_state(alsa->pcm) == SND_PCM_STATE_DISCONNECTED)
        return tl_fail(err, "the %s %s was unplugged. Plug it in again", alsa->role, alsa->name);
    return tl_fail(err, "the %s %s has stopped: %s. Check its cable", alsa->role, alsa->name, cause);
}

void tl_alsa_abort(const struct tl_alsa *alsa, struct tl_context *ctx, long status)
{
    struct tl_error err = {0};
    tl_alsa_fail(alsa, status, &err);
    tl_abort(ctx, &err);
}
