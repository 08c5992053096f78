// FFmpeg's own log, which is one per process.
#pragma once

#include <tatolab/tatolab.h>

// Sends it to the node's log from now on, or with NULL nowhere. Call it before anything else of FFmpeg's.
void tl_av_log_route(struct tl_context *ctx);

// Some damage is reported in no other way: demuxers and decoders log an error and go on.
struct tl_av_errors {
    uint64_t by_demuxers;
    uint64_t by_others;
    char latest[256];
};

// The errors that were logged since the last call. Any thread.
struct tl_av_errors tl_av_take_errors(void);
