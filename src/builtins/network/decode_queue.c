#include "network/decode_queue.h"

#define MAX_BYTES ((size_t)64 << 20)
#define MAX_WAIT_NS TL_SECOND

static AVPacket *take_first(struct tl_decode_queue *queue)
{
    AVPacket *packet = queue->entries[queue->first].packet;
    queue->first = (queue->first + 1) % TL_DECODE_QUEUE_LENGTH;
    queue->count--;
    queue->bytes -= (size_t)packet->size;
    return packet;
}

// Returns how many of them were wanted.
static uint64_t drop_all(struct tl_decode_queue *queue)
{
    uint64_t wanted = 0;
    queue->has_break = queue->has_break || queue->count > 0;
    while (queue->count > 0) {
        AVPacket *packet = take_first(queue);
        wanted += !(packet->flags & AV_PKT_FLAG_DISCARD);
        av_packet_free(&packet);
    }
    return wanted;
}

static bool is_behind(const struct tl_decode_queue *queue, int64_t now_ns)
{
    return queue->count > 0 && now_ns - queue->entries[queue->first].queued_ns > MAX_WAIT_NS;
}

static bool has_room(const struct tl_decode_queue *queue)
{
    return queue->count < TL_DECODE_QUEUE_LENGTH && queue->bytes < MAX_BYTES;
}

uint64_t tl_decode_queue_push(struct tl_decode_queue *queue, const AVPacket *packet, bool is_wanted)
{
    int64_t now_ns = tl_now_ns();
    bool is_sync_point = packet->flags & AV_PKT_FLAG_KEY;
    uint64_t lost = 0;
    pthread_mutex_lock(&queue->lock);
    if (is_sync_point && (!is_wanted || is_behind(queue, now_ns) || !has_room(queue)))
        lost = drop_all(queue);

    AVPacket *kept = (is_sync_point || queue->is_in_sync) && has_room(queue) ? av_packet_clone(packet) : NULL;
    queue->is_in_sync = kept != NULL;
    if (kept) {
        size_t at = (queue->first + queue->count++) % TL_DECODE_QUEUE_LENGTH;
        kept->flags |= is_wanted ? 0 : AV_PKT_FLAG_DISCARD;
        queue->entries[at].packet = kept;
        queue->entries[at].queued_ns = now_ns;
        queue->bytes += (size_t)kept->size;
    }
    pthread_mutex_unlock(&queue->lock);
    return is_wanted ? lost + !kept : 0; // what a reader left behind is no loss
}

AVPacket *tl_decode_queue_pop(struct tl_decode_queue *queue, bool *after_break)
{
    pthread_mutex_lock(&queue->lock);
    AVPacket *packet = queue->count > 0 ? take_first(queue) : NULL;
    *after_break = packet && queue->has_break;
    queue->has_break = queue->has_break && !packet;
    pthread_mutex_unlock(&queue->lock);
    return packet;
}

void tl_decode_queue_clear(struct tl_decode_queue *queue)
{
    drop_all(queue);
}
