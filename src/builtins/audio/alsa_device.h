// audio/ has MicrophoneSource and SpeakerSink. Both use the resampler and this file: one direction of an ALSA device.
// No call waits for a card, so one that hangs cannot hang its node. A sound server's plugin may wait for its server.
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
    bool is_server;   // it leads to PulseAudio or PipeWire
    bool has_clock;   // `null` and a `file` on top of it have none, and move any amount of audio at once

    // Set by tl_alsa_configure.
    struct tl_audio_format format; // of what is read and written here
    snd_pcm_format_t native;       // of the device's own samples
    int buffer_count;              // the samples that the device holds
    uint8_t *scratch;
};

// Opens the node's `device_id`.
int tl_alsa_open(struct tl_alsa *alsa, struct tl_context *ctx, snd_pcm_stream_t direction, struct tl_error *err);
void tl_alsa_close(struct tl_alsa *alsa);

// Picks the nearest format that the device has. Call tl_alsa_reset before moving samples.
int tl_alsa_configure(struct tl_alsa *alsa, struct tl_audio_format wanted, struct tl_error *err);

// Empties the device, clears an xrun, and leaves it ready for snd_pcm_start, which must follow at once: PulseAudio's
// plugin runs from here on, without waiting for it. Returns an error of ALSA's.
int tl_alsa_reset(struct tl_alsa *alsa);

struct tl_alsa_level {
    int held;  // the samples in the device's buffer
    int delay; // the samples between this node and the air, so at least as many
};

// Returns an error of ALSA's.
int tl_alsa_level(const struct tl_alsa *alsa, struct tl_alsa_level *level);

// Both return how many samples were moved, or an error of ALSA's.
int tl_alsa_read(struct tl_alsa *alsa, void *samples, int count);
int tl_alsa_write(struct tl_alsa *alsa, const void *samples, int count);

// Plays `count` samples of silence, at most `buffer_count`. Returns as tl_alsa_write does.
int tl_alsa_write_silence(struct tl_alsa *alsa, int count);

// Whether `status` is an overrun, an underrun or a suspend, all of which tl_alsa_reset clears.
static inline bool tl_alsa_is_xrun(long status)
{
    return status == -EPIPE || status == -ESTRPIPE;
}

// Says why an open device failed with `status`, and returns -1. -ETIMEDOUT means that it hung.
int tl_alsa_fail(const struct tl_alsa *alsa, long status, struct tl_error *err);
// Puts the node in Error with that reason, so that it reopens the device.
void tl_alsa_abort(const struct tl_alsa *alsa, struct tl_context *ctx, long status);
