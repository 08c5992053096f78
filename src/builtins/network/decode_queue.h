// A network camera's video packets, on their way from the thread that receives them to the one that decodes.
//
// With no reader it keeps the packets since the last sync point, so a new reader gets a frame at once. A decoder that
// falls behind skips to a sync point, so the video stays live.
#pragma once

#include <pthread.h>

#include <libavcodec/packet.h>

#include <tatolab/tatolab.h>

#define TL_DECODE_QUEUE_LENGTH 1024

// Starts zeroed, but for the lock.
struct tl_decode_queue {
    pthread_mutex_t lock;
    struct {
        AVPacket *packet;
        int64_t queued_ns;
    } entries[TL_DECODE_QUEUE_LENGTH];
    size_t first, count, bytes;
    bool is_in_sync;
    bool has_break; // before the first entry
};

// Keeps a reference, with AV_PKT_FLAG_DISCARD unless its frame `is_wanted`. Returns how many wanted ones were lost.
uint64_t tl_decode_queue_push(struct tl_decode_queue *queue, const AVPacket *packet, bool is_wanted);

// The oldest packet, for the caller to free, or NULL. `after_break` says that it does not follow the one before.
AVPacket *tl_decode_queue_pop(struct tl_decode_queue *queue, bool *after_break);

// Frees the packets, once no other thread uses it.
void tl_decode_queue_clear(struct tl_decode_queue *queue);
