// Whether this machine reads more slowly than a source sends. The source keeps to the pace of its quickest reader, and
// the server queues for the slower ones, so their probes come back late.
#pragma once

#include "bridge/offset.h"

// Starts zeroed. Each time is 0 until it applies.
struct tl_lateness {
    int64_t since_ns;   // when answers began to be late
    int64_t shed_ns;    // when that had gone on for so long that no more is taken
    int64_t drained_ns; // when the last of what the server had queued by then had come
};

// For a probe that has just been added to `offset`. A round trip that stays long with nothing queued is the way's own,
// and becomes the offset's shortest.
void tl_lateness_add(struct tl_lateness *lateness, struct tl_offset *offset, const struct tl_clock_probe *probe);
