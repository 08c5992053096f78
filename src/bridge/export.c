#include "bridge/export.h"

#include <string.h>

#include "wire/json.h"

// When the network has kept a bag waiting for this long, the queue is dropped but for its newest.
#define STALE_NS TL_SECOND

_Static_assert(TL_NET_BAG_MAX_FRAMES == TL_BAG_MAX_FRAMES, "a net bag has room for all of a bag's frames");

const char *const tl_offer_names[] = {"unknown", "ready", "not running", "not exposed", NULL};

struct tl_export *tl_export_find(const struct tl_bridge *bridge, const char *address)
{
    TL_EACH(export, bridge->exports)
        if (strcmp(export->address, address) == 0)
            return export;
    return NULL;
}

struct tl_export *tl_export_new(struct tl_bridge *bridge, const char *address)
{
    struct tl_address output;
    struct tl_export *export = tl_address_parse(address, &output, NULL) == 0 ? calloc(1, sizeof *export) : NULL;
    if (!export)
        return NULL;
    tl_text_copy(export->address, sizeof export->address, address);
    tl_text_copy(output.machine, sizeof output.machine, bridge->machine);
    tl_subject_output(export->subject, &output);
    tl_cwnd_init(&export->window);
    TL_APPEND(bridge->exports, export);
    return export;
}

// Sends the next `size` bytes of the net bag, or a mark for 0.
static void send_packet(struct tl_bridge *bridge, struct tl_export *export, size_t size)
{
    struct tl_packet packet = {.is_mark = !size,
                               .is_end = export->has_ended,
                               .ring = export->ring,
                               .sequence = export->reached,
                               .total = (uint32_t) export->size,
                               .offset = (uint32_t) export->sent,
                               .size = size};
    tl_buffer_clear(&bridge->packet);
    unsigned char *bytes = (unsigned char *)tl_buffer_reserve(&bridge->packet, TL_PACKET_HEADER_SIZE + size);
    if (!bytes || !bridge->is_online)
        return;
    tl_cwnd_send(&export->window, &packet, tl_now_ns());
    tl_packet_write_header(&packet, bytes);
    if (size)
        tl_net_bag_copy(&export->net_bag, export->sent, size, bytes + TL_PACKET_HEADER_SIZE);
    tl_server_publish(&bridge->server, export->subject, bytes, TL_PACKET_HEADER_SIZE + size);
}

static void end_bag(struct tl_export *export)
{
    tl_held_frames_release(&export->frames);
    export->reached += export->size > 0;
    export->size = export->sent = 0;
}

// The same for as long as the ring lasts, also when the bridge starts again: a hash (FNV-1a) of what tells it apart.
static uint64_t ring_id(const struct tl_bridge *bridge, uint64_t inode)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (const char *at = bridge->runtime_id; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001B3);
    return (hash ^ inode) | UINT64_C(1) << 63;
}

// A reader counts from the first packet that it sees of a ring, so that comes before any bag can be dropped.
static void begin_link(struct tl_bridge *bridge, struct tl_export *export)
{
    export->ring = ring_id(bridge, export->ends->ring_inode);
    export->reached = export->ends->reader.wiring.start;
    export->has_ended = false;
    send_packet(bridge, export, 0);
    tl_bridge_wake_by(bridge, 0);
}

// What it still has queued is dropped, and the readers learn how much that was.
static void close_link(struct tl_bridge *bridge, struct tl_export *export, struct tl_reader_end *end)
{
    bool is_first = end == export->ends;
    if (is_first) {
        end_bag(export);
        struct tl_backlog backlog = tl_reader_backlog(&end->reader);
        if (tl_load(&end->reader.page->wiring, relaxed) == end->reader.wiring.number)
            export->reached = tl_later(export->reached, backlog.first + backlog.queued);
        // When it is only that no one wants it, or that the runtime has hung up, the ring may go on.
        export->has_ended = end->is_cut || (export->leases && bridge->control.fd >= 0);
        send_packet(bridge, export, 0);
    }
    tl_reader_end_remove(&export->ends, end);
    if (is_first && export->ends)
        begin_link(bridge, export);
    export->has_news = true;
    tl_bridge_wake_by(bridge, 0);
}

void tl_export_stop(struct tl_bridge *bridge, struct tl_export *export)
{
    while (export->ends)
        close_link(bridge, export, export->ends);
    export->ring = 0;
}

void tl_export_free(struct tl_bridge *bridge, struct tl_export *export)
{
    tl_export_stop(bridge, export);
    TL_REMOVE(bridge->exports, export);
    tl_bag_free(&export->net_bag.bag);
    free(export);
}

int tl_export_take_message(struct tl_bridge *bridge, struct tl_message *message, struct tl_error *err)
{
    struct tl_link_message link = tl_link_message_parse(message);
    // The runtime may not yet know that no one wants it.
    struct tl_export *export = tl_export_find(bridge, link.port);
    if (!export)
        return 0;
    struct tl_reader_end *end = tl_reader_end_find(export->ends, link.link);
    if (end && tl_json_get_bool(message->body, "drain"))
        end->is_cut = true;
    else if (end)
        close_link(bridge, export, end);
    if (!link.is_add)
        return 0;
    end = tl_reader_end_add(&export->ends, &link, err);
    if (end && end == export->ends)
        begin_link(bridge, export);
    return end ? 0 : -1;
}

void tl_export_take_end(struct tl_bridge *bridge, const json_t *body)
{
    struct tl_export *export = tl_export_find(bridge, tl_json_get_text(body, "address", ""));
    if (!export || export->ends)
        return;
    export->ring = ring_id(bridge, (uint64_t)tl_json_get_int(body, "inode", 0));
    export->reached = (uint64_t)tl_json_get_int(body, "head", 0);
    export->has_ended = true;
    send_packet(bridge, export, 0);
}

bool tl_export_is_draining(const struct tl_export *export)
{
    return export->ends && export->ends->is_cut;
}

static void drop_stale_bags(struct tl_reader_end *end)
{
    struct tl_backlog backlog = tl_reader_backlog(&end->reader);
    if (backlog.queued < 2 ||
        tl_load(&tl_ring_entry(&end->ring, backlog.first)->written_ns, relaxed) > tl_now_ns() - STALE_NS)
        return;
    backlog.first += backlog.queued - 1;
    tl_reader_catch_up(&end->reader, backlog);
}

static bool describe_frames(struct tl_export *export)
{
    export->net_bag.frame_count = export->frames.count;
    for (size_t i = 0; i < export->frames.count; i++) {
        struct tl_frame *frame = export->frames.items[i];
        uint64_t code = tl_pool_id(frame->holder->pool, frame->surface).code;
        export->net_bag.frames[i] =
            (struct tl_net_bag_frame){code, frame->layout, frame->info.timestamp_ns, tl_holder_pixels(frame, NULL)};
        if (!export->net_bag.frames[i].pixels)
            return false;
    }
    return true;
}

// A bag that cannot be sent leaves a gap, which its readers count. False when the queue is empty.
static bool take_bag(struct tl_bridge *bridge, struct tl_export *export)
{
    struct tl_reader *reader = &export->ends->reader;
    if (export->held_up_ns && tl_now_ns() - export->held_up_ns > STALE_NS)
        drop_stale_bags(export->ends);
    enum tl_read_result result = tl_reader_next(reader, &bridge->holder, &export->net_bag.bag, &export->frames);
    if (!reader->left)
        export->held_up_ns = 0;
    if (result == TL_READ_NOTHING)
        return false;
    export->reached = reader->wiring.base + tl_link_position(reader->page);
    if (result == TL_READ_BAG && describe_frames(export) && tl_net_bag_size(&export->net_bag) <= TL_NET_BAG_MAX_SIZE) {
        export->size = tl_net_bag_size(&export->net_bag);
        export->reached--;
    } else {
        end_bag(export);
    }
    return true;
}

bool tl_export_send(struct tl_bridge *bridge, struct tl_export *export)
{
    if (!export->ends)
        return false;
    if (!bridge->is_online || tl_cwnd_is_full(&export->window)) {
        if (!export->held_up_ns)
            export->held_up_ns = tl_now_ns();
        if (bridge->is_online)
            tl_bridge_wake_by(bridge, tl_cwnd_probe_ns(&export->window));
        return false;
    }
    if (!export->size && !take_bag(bridge, export)) {
        if (!export->ends->is_cut)
            return false;
        close_link(bridge, export, export->ends);
    }
    if (!export->size)
        return true;
    size_t room = TL_MAX(bridge->server.max_payload, 2 * TL_PACKET_HEADER_SIZE) - TL_PACKET_HEADER_SIZE;
    size_t size = TL_MIN(export->size - export->sent, TL_MIN(room, tl_cwnd_part_size(&export->window)));
    send_packet(bridge, export, size);
    export->sent += size;
    if (export->sent == export->size)
        end_bag(export);
    return true;
}

void tl_export_tick(struct tl_bridge *bridge, struct tl_export *export, int64_t now_ns)
{
    if (!export->ring || !bridge->is_online)
        return;
    bool is_stuck = export->ends && tl_cwnd_is_full(&export->window) && now_ns >= tl_cwnd_probe_ns(&export->window);
    if (is_stuck || now_ns >= export->mark_ns) {
        if (export->ends && !export->size)
            export->reached = tl_later(export->reached, tl_reader_backlog(&export->ends->reader).first);
        send_packet(bridge, export, 0);
        export->mark_ns = now_ns + TL_HEARTBEAT_NS;
    }
    tl_bridge_wake_by(bridge, export->mark_ns);
}
