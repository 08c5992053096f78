// One direction of an ALSA device. No call blocks, so a device that hangs cannot hang its node.
#pragma once

#include <alsa/asoundlib.h>

#include "common/audio_bag.h"

// A running device that moves no sample for this long has failed.
#define TL_CARD_PATIENCE_NS (3 * TL_SECOND)

// Starts zeroed.
struct tl_card {
    snd_pcm_t *pcm;
    const char *name;
    const char *role; // "microphone" or "speaker"

    // Set by tl_card_configure.
    struct tl_audio_format format; // of what is read and written here
    snd_pcm_format_t native;       // of the device's own samples
    int buffer_count;              // the samples that the device holds
    uint8_t *scratch;
};

// Opens the node's `device_id`.
int tl_card_open(struct tl_card *card, struct tl_context *ctx, snd_pcm_stream_t direction, struct tl_error *err);
void tl_card_close(struct tl_card *card);

// Picks the nearest format that the device has. It then waits for snd_pcm_start.
int tl_card_configure(struct tl_card *card, struct tl_audio_format wanted, struct tl_error *err);

// Both return how many samples were moved, or an error of ALSA's.
int tl_card_read(struct tl_card *card, void *samples, int count);
int tl_card_write(struct tl_card *card, const void *samples, int count);

// Whether `status` is an overrun, an underrun or a suspension, which snd_pcm_prepare mends.
static inline bool tl_card_is_interrupted(long status)
{
    return status == -EPIPE || status == -ESTRPIPE;
}

// Puts the node in Error, so that it looks for the device again. -ETIMEDOUT stands for one that has hung.
void tl_card_give_up(const struct tl_card *card, struct tl_context *ctx, long status);
