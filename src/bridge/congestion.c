#include "bridge/congestion.h"

#include <tatolab/clock.h>

#define SMALLEST (16 * TL_KIB)
#define AT_FIRST (128 * TL_KIB)
#define LARGEST (4 * TL_MIB)
// A small bag of another output waits for no more than this.
#define LARGEST_PART (256 * TL_KIB)
// About what NATS and TCP add to a packet.
#define OVERHEAD 128
#define QUEUE_NS (50 * TL_MILLISECOND)
#define LONGEST_ROUND_TRIP_NS (500 * TL_MILLISECOND)
// However large the window has grown, a link that turns slow is noticed this soon.
#define ASK_EVERY_NS (100 * TL_MILLISECOND)
#define OVERDUE_SIZE (256 * TL_KIB)
#define PROBE_NS (200 * TL_MILLISECOND)

void tl_cwnd_init(struct tl_cwnd *window)
{
    *window = (struct tl_cwnd){.size = AT_FIRST, .pacer = TL_ASKS_EVERYONE, .target_ns = QUEUE_NS};
}

size_t tl_cwnd_part_size(const struct tl_cwnd *window)
{
    return TL_MIN(window->size / 4, LARGEST_PART);
}

void tl_cwnd_send(struct tl_cwnd *window, struct tl_packet *packet, int64_t now_ns)
{
    packet->position = window->sent += packet->size + OVERHEAD;
    packet->asks = TL_ASKS_NO_ONE;
    if (window->timed.in_flight && now_ns - window->timed.sent_ns > 3 * window->target_ns)
        window->size = TL_MIN(window->size, OVERDUE_SIZE);
    bool is_full = tl_cwnd_is_full(window);
    uint64_t stride =
        (now_ns - window->last_activity_ns < ASK_EVERY_NS ? window->size : TL_MIN(window->size, AT_FIRST)) / 4;
    if (!is_full && window->sent - window->asked < stride)
        return;
    bool is_open_to_all = (is_full && packet->is_mark) || now_ns - window->asked_everyone_ns >= TL_SECOND;
    packet->asks = is_open_to_all ? TL_ASKS_EVERYONE : window->pacer;
    if (is_open_to_all)
        window->asked_everyone_ns = now_ns;
    window->asked = window->sent;
    window->last_activity_ns = now_ns;
    if (!window->timed.in_flight) {
        window->timed.position = window->sent;
        window->timed.in_flight = window->sent - window->acked;
        window->timed.sent_ns = now_ns;
    }
}

int64_t tl_cwnd_probe_ns(const struct tl_cwnd *window)
{
    return window->last_activity_ns + (window->asked > window->acked ? PROBE_NS : 0);
}

// What was ahead of the timed packet took `delay_ns` to pass, which tells how much passes in `target_ns`.
static void resize(struct tl_cwnd *window, int64_t delay_ns)
{
    int64_t target_ns = window->target_ns;
    double passes = (double)window->timed.in_flight * (double)target_ns / (double)TL_MAX(delay_ns, 1);
    uint64_t size = (uint64_t)TL_MAX((double)SMALLEST, TL_MIN(passes, (double)LARGEST));
    if (delay_ns > target_ns)
        window->size = TL_MIN(size, window->size);
    else if (size > window->size)
        window->size = TL_MIN(size, 2 * window->size);
}

void tl_cwnd_ack(struct tl_cwnd *window, uint64_t reader, uint64_t position, int64_t round_trip_ns, int64_t now_ns)
{
    if (position <= window->acked || position > window->sent)
        return;
    window->acked = position;
    window->pacer = TL_MAX(reader, (uint64_t)TL_ASKS_EVERYONE);
    window->last_activity_ns = now_ns;
    if (!window->timed.in_flight || position < window->timed.position)
        return;
    window->target_ns = QUEUE_NS + 2 * TL_MAX(0, TL_MIN(round_trip_ns, LONGEST_ROUND_TRIP_NS));
    resize(window, now_ns - window->timed.sent_ns);
    window->timed.in_flight = 0;
}
