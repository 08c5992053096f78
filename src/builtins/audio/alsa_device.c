#include "audio/alsa_device.h"

#include <math.h>
#include <stdlib.h>

#define BUFFER_US 250000
#define PERIOD_US 10000

static struct tl_context *node;

// ALSA prints several lines on stderr for each failure, and the error here says what matters.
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
    if (status == -EBUSY)
        return "Close the program that is using it, or use the device `default`, which can be shared";
    if (status == -EACCES || status == -EPERM)
        return "Add this user to the group `audio`";
    if (snd_card_next(&first_card) < 0 || first_card < 0)
        return "This machine has no sound card that this user can see. Plug one in; `tatolab devices` lists them";
    return "Plug it in, or set `device_id` to one that `tatolab devices` lists";
}

int tl_card_open(struct tl_card *card, struct tl_context *ctx, snd_pcm_stream_t direction, struct tl_error *err)
{
    node = ctx;
    snd_lib_error_set_handler(on_message);
    card->name = tl_config_text(ctx, "device_id");
    card->role = direction == SND_PCM_STREAM_CAPTURE ? "microphone" : "speaker";
    int status = snd_pcm_open(&card->pcm, card->name, direction, SND_PCM_NONBLOCK);
    if (status >= 0)
        return 0;
    card->pcm = NULL;
    return tl_fail(err, "cannot open the %s %s: %s. %s", card->role, card->name,
                   status == -ENOENT ? "there is no such device" : snd_strerror(status), advice_for(status));
}

void tl_card_close(struct tl_card *card)
{
    if (card->pcm)
        snd_pcm_close(card->pcm);
    free(card->scratch);
    *card = (struct tl_card){0};
    snd_config_update_free_global();
}

static int choose_samples(struct tl_card *card, snd_pcm_hw_params_t *params, enum tl_sample_type wanted)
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
        if (snd_pcm_hw_params_test_format(card->pcm, params, choices[i]) == 0) {
            card->native = choices[i];
            card->format.type = card->native == SND_PCM_FORMAT_S16_LE ? TL_I16 : TL_F32;
            return snd_pcm_hw_params_set_format(card->pcm, params, card->native);
        }
    return -EINVAL;
}

static int set_hardware(struct tl_card *card, struct tl_audio_format wanted)
{
    snd_pcm_t *pcm = card->pcm;
    unsigned rate = (unsigned)wanted.rate, channels = (unsigned)wanted.channels;
    unsigned buffer_us = BUFFER_US, period_us = PERIOD_US;
    snd_pcm_uframes_t buffer_count = 0;
    snd_pcm_hw_params_t *params;
    snd_pcm_hw_params_alloca(&params);

    int status;
    if ((status = snd_pcm_hw_params_any(pcm, params)) < 0 ||
        (status = snd_pcm_hw_params_set_rate_resample(pcm, params, 0)) < 0 || // ours is better than ALSA's
        (status = snd_pcm_hw_params_set_access(pcm, params, SND_PCM_ACCESS_RW_INTERLEAVED)) < 0 ||
        (status = choose_samples(card, params, wanted.type)) < 0 ||
        (status = snd_pcm_hw_params_set_channels_near(pcm, params, &channels)) < 0 ||
        (status = snd_pcm_hw_params_set_rate_near(pcm, params, &rate, NULL)) < 0 ||
        (status = snd_pcm_hw_params_set_buffer_time_near(pcm, params, &buffer_us, NULL)) < 0 ||
        (status = snd_pcm_hw_params_set_period_time_near(pcm, params, &period_us, NULL)) < 0 ||
        (status = snd_pcm_hw_params(pcm, params)) < 0 ||
        (status = snd_pcm_hw_params_get_buffer_size(params, &buffer_count)) < 0)
        return status;

    card->format.rate = (int)rate;
    card->format.channels = (int)channels;
    card->buffer_count = (int)buffer_count;
    return channels <= TL_AUDIO_MAX_CHANNELS ? 0 : -EINVAL;
}

// It starts only when told to, and where the sound runs out it plays silence rather than what the buffer last held.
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

int tl_card_configure(struct tl_card *card, struct tl_audio_format wanted, struct tl_error *err)
{
    int status = set_hardware(card, wanted);
    if (status < 0 || (status = set_software(card->pcm)) < 0)
        return tl_fail(err, "cannot set up the %s %s: %s. If it is plugged in, try its `plughw:` name, which converts",
                       card->role, card->name, snd_strerror(status));
    free(card->scratch);
    card->scratch = calloc((size_t)card->buffer_count, tl_audio_stride(card->format));
    return card->scratch ? 0 : tl_fail_errno(err, "cannot set up the %s %s", card->role, card->name);
}

// Many USB devices have only integers of 24 or 32 bits, which are floats to the rest of the stream.
static bool is_wide(const struct tl_card *card)
{
    return card->native != SND_PCM_FORMAT_S16_LE && card->native != SND_PCM_FORMAT_FLOAT_LE;
}

static void from_wide(const struct tl_card *card, float *samples, int count)
{
    size_t size = (size_t)snd_pcm_format_physical_width(card->native) / 8;
    int shift = 32 - snd_pcm_format_width(card->native);
    for (size_t i = 0; i < (size_t)count * (size_t)card->format.channels; i++) {
        uint32_t bits = 0;
        memcpy(&bits, card->scratch + i * size, size);
        samples[i] = (float)(int32_t)(bits << shift) * 0x1p-31F;
    }
}

static void to_wide(struct tl_card *card, const float *samples, int count)
{
    size_t size = (size_t)snd_pcm_format_physical_width(card->native) / 8;
    int shift = 32 - snd_pcm_format_width(card->native);
    for (size_t i = 0; i < (size_t)count * (size_t)card->format.channels; i++) {
        double level = isnan(samples[i]) ? 0 : fmax(fmin(samples[i] * 0x1p31, INT32_MAX), INT32_MIN);
        int32_t bits = (int32_t)level >> shift;
        memcpy(card->scratch + i * size, &bits, size);
    }
}

static snd_pcm_uframes_t at_most_a_buffer(const struct tl_card *card, int count)
{
    return (snd_pcm_uframes_t)(count < card->buffer_count ? count : card->buffer_count);
}

int tl_card_read(struct tl_card *card, void *samples, int count)
{
    int moved = (int)snd_pcm_readi(card->pcm, is_wide(card) ? card->scratch : samples, at_most_a_buffer(card, count));
    if (moved > 0 && is_wide(card))
        from_wide(card, samples, moved);
    return moved == -EAGAIN ? 0 : moved;
}

int tl_card_write(struct tl_card *card, const void *samples, int count)
{
    snd_pcm_uframes_t offered = at_most_a_buffer(card, count);
    if (is_wide(card))
        to_wide(card, samples, (int)offered);
    int moved = (int)snd_pcm_writei(card->pcm, is_wide(card) ? card->scratch : samples, offered);
    return moved == -EAGAIN ? 0 : moved;
}

void tl_card_give_up(const struct tl_card *card, struct tl_context *ctx, long status)
{
    struct tl_error err = {0};
    if (status == -ENODEV || snd_pcm_state(card->pcm) == SND_PCM_STATE_DISCONNECTED)
        tl_fail(&err, "the %s %s was unplugged. Plug it in again", card->role, card->name);
    else
        tl_fail(&err, "the %s %s has stopped: %s. Check its cable", card->role, card->name,
                status == -ETIMEDOUT ? "it moves no sound" : snd_strerror((int)status));
    tl_abort(ctx, &err);
}
