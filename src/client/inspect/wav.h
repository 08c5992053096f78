// `exchange` on audio: consecutive blocks as one WAV file.
#pragma once

#include "client/inspect/probe.h"

// Saves the probe's latest bag and those that follow, `count` in all, as `<stem>-<number>.wav` in the call's `out`,
// which must exist. It stops at a break in the audio, or after `quiet_ns` without a bag. Whatever ends it, a file with
// a block in it is kept, and emitted with its `path`, `blocks`, `sample_count`, `sample_rate` and `channels`.
int tl_wav_save(struct tl_probe *probe, const char *stem, uint64_t count, int64_t quiet_ns, struct tl_error *err);
