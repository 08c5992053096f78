// audio/ has MicrophoneSource and SpeakerSink. Both use the resampler and this file: one direction of an ALSA device.
// No call blocks, so a device that hangs cannot hang its node.
#pragma once

#include <alsa/asoundlib.h>

#include "common/audio_bag.h"

// A running device that moves no sample for this long has failed.
#define TL_ALSA_TIMEOUT_NS (3 * TL_SECOND)

// Starts zeroed.
struct tl_alsa {
    snd_pcm_t *pcm;
    const char *name;
    const char *role; // "microphone" or "speaker"

    // Set by tl_alsa_configure.
    struct tl_audio_format format; // of what is read and written here
    snd_pcm_format_t native;       // of the device's own samples
    int buffer_count;              // the samples that the device holds
    uint8_t *scratch;
};

// Opens the node's `device_id`.
int tl_alsa_open(struct tl_alsa *alsa, struct tl_context *ctx, snd_pcm_stream_t direction, struct tl_error *err);
void tl_alsa_close(struct tl_alsa *alsa);

// Picks the nearest format that the device has. It then waits for snd_pcm_start.
int tl_alsa_configure(struct tl_alsa *alsa, struct tl_audio_format wanted, struct tl_error *err);

// Both return how many samples were moved, or an error of ALSA's.
int tl_alsa_read(struct tl_alsa *alsa, void *samples, int count);
int tl_alsa_write(struct tl_alsa *alsa, const void *samples, int count);

// Whether `status` is an overrun, an underrun or a suspend, all of which snd_pcm_prepare clears.
static inline bool tl_alsa_is_xrun(long status)
{
    return status == -EPIPE || status == -ESTRPIPE;
}

// Puts the node in Error, so that it reopens the device. -ETIMEDOUT means that the device hung.
void tl_alsa_abort(const struct tl_alsa *alsa, struct tl_context *ctx, long status);
