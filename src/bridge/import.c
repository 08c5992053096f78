#include "bridge/import.h"

#include <stdio.h>
#include <string.h>

// The frames of an import belong to its ring's holder, and so go with the ring. These were made by an earlier bridge.
static void discard_old_frames(struct tl_holder *holder)
{
    for (uint32_t slot = 0, used = tl_pool_used(holder->pool); slot < used; slot++)
        if (!holder->by_slot[slot] && tl_load(&holder->pool->table->slots[slot].owner, relaxed) == holder->number)
            tl_pool_discard(holder->pool, holder->number, slot);
}

static uint64_t bags_accounted(const struct tl_arrivals *arrivals)
{
    return arrivals->writer.head + arrivals->writer.lost;
}

// Each of the source's bags is either written or counted, so the distance between the two rings needs storing once.
static void store_place(struct tl_arrivals *arrivals)
{
    struct tl_ring_header *header = arrivals->ring.header;
    tl_store(&header->origin, 0, release);
    tl_store(&header->origin_base, arrivals->assembly.next - bags_accounted(arrivals), release);
    tl_store(&header->origin, arrivals->assembly.ring, release);
}

struct tl_import *tl_import_new(struct tl_bridge *bridge, const struct tl_address *output,
                                const struct tl_message *message, struct tl_error *err)
{
    struct tl_import *import = calloc(1, sizeof *import);
    if (!import) {
        tl_fail_errno(err, "cannot read from %s", output->machine);
        return NULL;
    }
    import->address = strchr(tl_address_format(output, import->output), '/') + 1;
    tl_subject_output(import->subject, output);
    struct tl_arrivals *arrivals = &import->arrivals;
    if (tl_writer_attach(&arrivals->writer, &arrivals->ring, &bridge->pool, message, err) < 0) {
        tl_import_free(import);
        return NULL;
    }
    discard_old_frames(&arrivals->writer.holder);
    arrivals->assembly.ring = tl_load(&arrivals->ring.header->origin, acquire);
    arrivals->assembly.next = tl_load(&arrivals->ring.header->origin_base, acquire) + bags_accounted(arrivals);
    return import;
}

void tl_import_free(struct tl_import *import)
{
    struct tl_arrivals *arrivals = &import->arrivals;
    natsSubscription_Destroy(import->subscription);
    tl_writer_detach(&arrivals->writer, &arrivals->ring);
    tl_buffer_free(&arrivals->assembly.parts);
    tl_bag_free(&arrivals->scratch);
    json_decref(import->report);
    free(import);
}

static int make_frames(struct tl_holder *holder, struct tl_net_bag *net_bag, int64_t offset_ns,
                       struct tl_held_frames *frames, struct tl_error *err)
{
    for (size_t i = 0; i < net_bag->frame_count; i++) {
        struct tl_net_bag_frame *sent = &net_bag->frames[i];
        struct tl_frame *frame =
            tl_holder_make(holder, &sent->layout, tl_time_moved(sent->timestamp_ns, offset_ns), err);
        if (!frame)
            return -1;
        memcpy(frame->pixels, sent->pixels, frame->size);
        frames->items[frames->count++] = frame;
        sent->local_id = frame->info.surface_id;
    }
    return 0;
}

// False when it is refused.
static bool write_net_bag(struct tl_arrivals *arrivals, const struct tl_offset *offset, struct tl_assembled whole)
{
    struct tl_error *err = &arrivals->refusal;
    struct tl_net_bag net_bag;
    if (tl_net_bag_parse(whole.data, whole.size, &net_bag, err) < 0)
        return false;
    struct tl_holder *holder = &arrivals->writer.holder;
    struct tl_held_frames frames = {0};
    int64_t offset_ns = tl_offset_for_bag(offset, &arrivals->last_time, net_bag.bag.timestamp_ns);
    const struct tl_bag *bag = make_frames(holder, &net_bag, offset_ns, &frames, err) == 0
                                   ? tl_net_bag_localize(&net_bag, offset_ns, &arrivals->scratch, err)
                                   : NULL;
    if (bag) {
        struct tl_outgoing_bag outgoing = {.data = bag->data,
                                           .size = bag->size,
                                           .timestamp_ns = tl_time_moved(net_bag.bag.timestamp_ns, offset_ns),
                                           .now_ns = tl_now_ns(),
                                           .frames = frames.items,
                                           .frame_count = frames.count};
        tl_writer_write(&arrivals->writer, &outgoing, &(struct tl_obstacle){0});
        arrivals->has_frames |= frames.count > 0;
    }
    tl_held_frames_release(&frames);
    return bag != NULL;
}

static void take_packet(struct tl_arrivals *arrivals, const struct tl_offset *offset, const struct tl_packet *packet)
{
    bool is_new_ring = packet->ring != arrivals->assembly.ring;
    struct tl_assembled result = tl_assembly_take(&arrivals->assembly, packet);
    if (result.lost)
        tl_writer_count_lost(&arrivals->writer, result.lost);
    if (result.data && !write_net_bag(arrivals, offset, result))
        tl_writer_count_lost(&arrivals->writer, 1);
    if (is_new_ring)
        store_place(arrivals);
    arrivals->bytes += packet->size;
}

// An import may have been freed while its packet waited for the lock, so it is looked for rather than pointed at.
static struct tl_import *find_listener(struct tl_bridge *bridge, const natsSubscription *subscription,
                                       const struct tl_remote **source)
{
    TL_EACH(remote, bridge->remotes) {
        *source = remote;
        TL_EACH(import, remote->imports)
            if (import->arrivals.from == subscription)
                return import;
    }
    return NULL;
}

static void on_packet(natsConnection *connection, natsSubscription *subscription, natsMsg *message, void *argument)
{
    (void)connection;
    struct tl_bridge *bridge = argument;
    struct tl_packet packet;
    const struct tl_remote *remote = NULL;
    char source[TL_NAME_SIZE];
    json_t *answer = NULL;
    bool is_packet = tl_packet_parse(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message), &packet);

    pthread_mutex_lock(&bridge->lock);
    struct tl_import *import = is_packet ? find_listener(bridge, subscription, &remote) : NULL;
    if (import)
        take_packet(&import->arrivals, &remote->offset, &packet);
    if (import && (packet.asks == TL_ASKS_EVERYONE || packet.asks == (uint64_t)bridge->instance)) {
        memcpy(source, remote->name, sizeof source);
        answer = json_pack("{sssssIsI}", "op", "got", "address", import->address, "position",
                           (json_int_t)packet.position, "round_trip_ns", remote->offset.shortest_round_trip_ns);
    }
    pthread_mutex_unlock(&bridge->lock);

    if (answer)
        tl_bridge_tell_machine(bridge, source, answer);
    natsMsg_Destroy(message);
}

void tl_import_listen(struct tl_bridge *bridge, struct tl_import *import, bool listens)
{
    struct tl_arrivals *arrivals = &import->arrivals;
    if (listens && !import->subscription)
        import->subscription = tl_server_subscribe(&bridge->server, import->subject, on_packet, bridge);
    natsSubscription *from = listens ? import->subscription : NULL;
    if (from != arrivals->from) {
        pthread_mutex_lock(&bridge->lock);
        arrivals->from = from;
        tl_writer_count_lost(&arrivals->writer, tl_assembly_abandon(&arrivals->assembly));
        pthread_mutex_unlock(&bridge->lock);
    }
    if (!listens && import->subscription && bridge->server.is_up) {
        natsSubscription_Destroy(import->subscription);
        import->subscription = NULL;
    }
}

void tl_import_on_idle(struct tl_bridge *bridge, struct tl_import *import, enum tl_offer offer)
{
    struct tl_arrivals *arrivals = &import->arrivals;
    pthread_mutex_lock(&bridge->lock);
    if (offer == TL_OFFER_NOT_EXPOSED || !arrivals->assembly.has_ended) {
        tl_writer_count_lost(&arrivals->writer, tl_assembly_leave(&arrivals->assembly));
        store_place(arrivals);
    }
    pthread_mutex_unlock(&bridge->lock);
}

void tl_import_heartbeat(struct tl_bridge *bridge, struct tl_import *import, int64_t now_ns)
{
    struct tl_arrivals *arrivals = &import->arrivals;
    struct tl_error refusal = {0};
    pthread_mutex_lock(&bridge->lock);
    if (arrivals->bytes == import->bytes_before && !arrivals->assembly.total) {
        tl_buffer_free(&arrivals->assembly.parts);
        tl_bag_free(&arrivals->scratch);
    }
    if (now_ns - import->trimmed_ns >= TL_TRIM_PERIOD_NS) {
        import->trimmed_ns = now_ns;
        tl_writer_trim(&arrivals->writer);
        tl_holder_trim(&arrivals->writer.holder, now_ns);
    }
    import->bytes_before = arrivals->bytes;
    if (*arrivals->refusal.message && now_ns >= import->next_log_ns) {
        refusal = arrivals->refusal;
        *arrivals->refusal.message = '\0';
        import->next_log_ns = now_ns + 60 * TL_SECOND;
    }
    pthread_mutex_unlock(&bridge->lock);
    if (*refusal.message)
        fprintf(stderr, "a bag from %s was refused, and counted as dropped: %s\n", import->output, refusal.message);
}
