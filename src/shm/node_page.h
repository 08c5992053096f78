// What one node shares with the runtime and with the nodes that write to it. It outlives the node's restarts.
#pragma once

#include "shm/atomic.h"
#include "shm/histogram.h"
#include "shm/memory.h"

struct tl_node_page {
    // See wake.h. On a line of its own, since every writer upstream reads it.
    alignas(TL_CACHE_LINE) _Atomic uint32_t sleeps;

    // The runtime adds one after it sends a control message, so a busy node need not poll its socket.
    alignas(TL_CACHE_LINE) _Atomic uint32_t messages_sent;
    // The runtime is about to stop sampling the history, and wants an `active` message when the node next runs.
    _Atomic uint32_t wants_notice;

    // The rest is written by the node.
    _Atomic int64_t call_started_ns; // 0 outside `process`, and while it waits for a lossless reader
    _Atomic uint64_t process_calls;
    _Atomic uint64_t process_errors;
    _Atomic int64_t last_error_ns;
    _Atomic uint64_t frames_held;
    _Atomic uint64_t lost_at_source;
    _Atomic uint64_t lost_with_replicas;
    _Atomic uint64_t missed_ticks;
    _Atomic uint64_t blocked_ns; // waiting for lossless readers
    _Atomic uint64_t log_records_lost;
    _Atomic uint32_t is_in_start;
    _Atomic uint32_t failed_calls; // see capture.h
    _Atomic uint32_t tasks;        // async calls and spawned work that are under way
    struct tl_histogram process_time;
    // These may be torn, or unterminated.
    char last_exception[1024];
    char exception_place[256];
};
