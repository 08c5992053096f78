// `/api/bags`: as `tap --follow`, but only as many as a page can show. The rest are counted. With `plot`,
// the path of a number, they are also read for its extremes.
#include "client/inspect/probe.h"
#include "web/extremes.h"
#include "web/feed.h"
#include "wire/bag.h"

#define TICK_NS (50 * TL_MILLISECOND)
// A small bag costs one credit, and a large one more. Unused credit allows a burst.
#define CREDIT_PER_TICK 4
#define MAX_CREDIT 64
#define BAG_BYTES_PER_CREDIT (256 * TL_KIB)
#define LINE_BYTES_PER_CREDIT (8 * TL_KIB)

#define MAX_BAG_BYTES (16 * TL_MIB)
#define MAX_LINE_BYTES (256 * TL_KIB)
#define MAX_VALUES 20000
// What a tick may spend on the bags that it does not send.
#define SCAN_NS (10 * TL_MILLISECOND)
#define SCAN_PAUSE_NS (5 * TL_MILLISECOND)
#define MAX_SCANNED_BYTES (256 * TL_KIB)

struct tap {
    struct tl_probe probe;
    int64_t credit;
    bool has_warned;
    struct tl_extremes extremes;
    int64_t scan_ns; // left in this tick
};

// Checked before conversion, since a one-byte value takes tens as JSON. Bytes and arrays are only summarized.
static bool is_small_enough(const struct tl_probe *probe)
{
    struct tl_cursor cursor = tl_bag_cursor(&probe->bag);
    struct tl_value value;
    size_t values = 0, text = 0;
    for (; values <= MAX_VALUES && tl_unpack(&cursor, &value); values++)
        text += value.type == TL_TEXT ? value.size : 0;
    return probe->about.size <= MAX_BAG_BYTES && values <= MAX_VALUES && text <= MAX_LINE_BYTES;
}

static int send_skipped(struct tap *tap, struct tl_error *err)
{
    struct tl_probe *probe = &tap->probe;
    if (!probe->missed && !tap->extremes.bags)
        return 0;
    json_auto_t *line = json_pack("{so}", "skipped", tl_json_unsigned(probe->missed + tap->extremes.bags));
    if (line && tap->extremes.path)
        json_object_update_new(line, json_pack("{soso}", "unread", tl_json_unsigned(probe->missed), "extremes",
                                               tl_extremes_take(&tap->extremes)));
    probe->missed = 0;
    return tl_call_emit(probe->call, (struct tl_item){line}, err);
}

// Reads all but the newest bags, which may yet be sent.
static int scan(struct tap *tap, struct tl_error *err)
{
    struct tl_probe *probe = &tap->probe;
    uint64_t spared = (uint64_t)TL_MAX(tap->credit, 0);
    int64_t until_ns = tl_now_ns() + tap->scan_ns;
    int status = 1;
    while (status > 0 && tap->extremes.path && probe->ring.header &&
           tl_before(probe->next + spared, tl_ring_head(&probe->ring)) && tl_now_ns() < until_ns)
        if ((status = tl_probe_next(probe, MAX_SCANNED_BYTES, 0, err)) > 0)
            tl_extremes_add(&tap->extremes, &probe->bag);
    tap->scan_ns = until_ns - tl_now_ns();
    return TL_MIN(status, 0);
}

// A fast output's ring is overwritten within a tick, so it is scanned on the way.
static int await_tick(struct tap *tap, struct tl_error *err)
{
    int64_t pause_ns = tap->extremes.path && tap->credit <= 0 ? SCAN_PAUSE_NS : TICK_NS;
    int status = 0;
    tap->scan_ns = SCAN_NS;
    tap->credit = TL_MIN(tap->credit + CREDIT_PER_TICK, MAX_CREDIT);
    for (int64_t waited_ns = 0; status == 0 && waited_ns < TICK_NS; waited_ns += pause_ns)
        if ((status = tl_sleep(tap->probe.call->caller->cancel_fd, pause_ns, err)) == 0)
            status = scan(tap, err);
    return status;
}

static int send_bag(struct tap *tap, struct tl_error *err)
{
    struct tl_probe *probe = &tap->probe;
    tap->credit -= 1 + (int64_t)(probe->bag.size / BAG_BYTES_PER_CREDIT);
    if (!is_small_enough(probe)) {
        if (!tap->has_warned)
            tl_call_note(probe->call, "bags too large for a page are skipped; `tatolab tap %s --decode` shows them",
                         probe->channel);
        tap->has_warned = true;
        if (tap->extremes.path)
            tl_extremes_add(&tap->extremes, &probe->bag);
        else
            probe->missed++;
        return 0;
    }
    json_auto_t *item =
        json_pack("{sIso?}", "timestamp_ns", (json_int_t)probe->bag.timestamp_ns, "bag", tl_bag_to_json(&probe->bag));
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    if (item)
        tl_json_add(&line, item);
    tap->credit -= (int64_t)(line.size / LINE_BYTES_PER_CREDIT);
    int status = send_skipped(tap, err);
    return status < 0
               ? status
               : tl_call_emit(probe->call, (struct tl_item){line.failed ? NULL : item, line.data, line.size}, err);
}

static int send_newest(struct tap *tap, struct tl_error *err)
{
    struct tl_probe *probe = &tap->probe;
    while (tap->credit > 0) {
        if (!tap->extremes.path || tap->scan_ns <= 0)
            tl_probe_keep_newest(probe, (uint64_t)tap->credit);
        // Given time, a probe looks for an output that has gone.
        int status = tl_probe_next(probe, MAX_BAG_BYTES, probe->is_gone ? tl_now_ns() + TICK_NS : 0, err);
        if (status == 0)
            break;
        if (status < 0 || (status = send_bag(tap, err)) < 0)
            return status;
    }
    return send_skipped(tap, err);
}

static int write_bags(struct tl_call *call, struct tl_error *err)
{
    json_auto_t *path = tl_call_text(call, "plot") ? json_loads(tl_call_text(call, "plot"), 0, NULL) : NULL;
    if (tl_call_text(call, "plot") && !json_is_array(path))
        return tl_fail(err, "plot takes a JSON list of keys and indexes");
    struct tap tap = {tl_probe_for(call), MAX_CREDIT, .extremes.path = path};
    struct tl_probe *probe = &tap.probe;
    probe->is_passive = probe->outlasts_reloads = true;
    int status = tl_probe_open(probe, err);
    if (status == 0)
        tl_feed_begin(call);
    while (status == 0) {
        if ((status = await_tick(&tap, err)) == 0)
            status = send_newest(&tap, err);
        if (status == TL_RUNTIME_LOST) {
            tl_call_note(call, "the runtime has gone; waiting for %s to come back", probe->channel);
            status = tl_probe_reconnect(probe, err);
        }
    }
    tl_probe_close(probe);
    return status;
}

static int answer_bags(struct tl_web_request *request, struct tl_error *err)
{
    return tl_web_reply_feed(request, write_bags, err);
}

static const struct tl_option options[] = {
    {TL_WEB_CHANNEL_OPTION}, {.name = "attach"}, {.name = "plot", .type = TL_OPTION_TEXT}, {TL_WEB_POLLED_OPTION}, {0}};

const struct tl_web_route tl_web_bags_route = {"/api/bags", answer_bags, 16, options, .is_endless = true};
