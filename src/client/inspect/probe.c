#include "client/inspect/probe.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/text.h"
#include "wire/joined.h"

#define SHORTEST_NAP_NS (200 * TL_MICROSECOND)
#define LONGEST_NAP_NS (2 * TL_MILLISECOND)
#define LISTEN_EVERY_NS (20 * TL_MILLISECOND)
#define RETRY_NS (100 * TL_MILLISECOND)
// An output holds the frames of this many bags after every link has passed them.
#define BAGS_WITH_FRAMES 4

static void take_event(void *user, const json_t *event)
{
    struct tl_probe *probe = user;
    if (strcmp(tl_json_get_text(event, "event", ""), "output_closed") == 0)
        probe->is_gone = true;
}

static int join_pool(struct tl_probe *probe, struct tl_message *reply, size_t index, struct tl_error *err)
{
    if (reply->fd_count != index + 1)
        return tl_fail(err, "the runtime's answer has no shared memory");
    if (probe->pool.table)
        return 0;
    if (tl_pool_open(&probe->pool, tl_take_fd(&reply->fds[index]), err) < 0)
        return -1;
    return tl_holder_init(&probe->holder, &probe->pool, (uint32_t)tl_json_get_int(reply->body, "holder", 0), err);
}

static int map_output(struct tl_probe *probe, struct tl_error *err)
{
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    const struct tl_address *address = &probe->address;
    json_t *request =
        json_pack("{sssssssssbsb}", "op", "open_output", "stream", address->stream, "node", address->node, "port",
                  address->port, "attach", tl_call_flag(probe->call, "attach"), "passive", probe->is_passive);
    int status = tl_connection_ask(&probe->connection, request, &reply, err);
    if (status < 0)
        return status;

    struct stat ring;
    tl_ring_unmap(&probe->ring);
    if (join_pool(probe, &reply, 1, err) < 0 || tl_ring_map(&probe->ring, reply.fds[0], false, err) < 0)
        return -1;
    if (fstat(reply.fds[0], &ring) < 0)
        return tl_fail_errno(err, "cannot examine the output's shared memory");
    // Every bag of a ring that took the old one's place came after the probe began.
    if (ring.st_ino != probe->ring_inode)
        probe->next = 0;
    probe->ring_inode = ring.st_ino;
    probe->is_gone = false;
    return 0;
}

int tl_channel_resolve(const struct tl_caller *caller, const char *typed, const char *typed_stream,
                       struct tl_address *address, char shown[TL_ADDRESS_SIZE], struct tl_error *err)
{
    char stream[TL_NAME_SIZE], machine[TL_NAME_SIZE];
    tl_text_copy(shown, (size_t)TL_ADDRESS_SIZE, typed);
    if (tl_address_parse(typed, address, NULL) < 0)
        return tl_fail(err, "that is not an address: write <stream>/<node>/<port>");
    tl_name_cast(typed_stream ? typed_stream : "", stream);
    if (typed_stream && !*address->stream)
        memcpy(address->stream, stream, sizeof stream);
    tl_address_format(address, shown);

    if (!*address->stream)
        return tl_fail(err, "it names no stream: write <stream>/%s, or add %s", shown, TL_FLAG(caller, "stream"));
    if (*stream && strcmp(stream, address->stream) != 0)
        return tl_fail(err, "it is not in the stream %s, which %s names: leave one of them out", stream,
                       TL_FLAG(caller, "stream"));
    tl_joined_machine_name(machine);
    if (*address->machine && !tl_name_is_same(address->machine, machine))
        return tl_fail(err,
                       "this machine is %s, and no machine can look into another: run the command on %s, or look at a "
                       "node here that reads it",
                       machine, address->machine);
    return 0;
}

int tl_probe_move(struct tl_probe *probe, const struct tl_address *address, struct tl_error *err)
{
    probe->connection.on_event = take_event;
    probe->connection.user = probe;
    probe->address = *address;
    tl_address_format(address, probe->channel);
    int status = probe->connection.channel.fd < 0 ? tl_connection_open(&probe->connection, err) : 0;
    if (status == 0)
        status = map_output(probe, err);
    if (status < 0)
        return status;
    probe->next = tl_ring_head(&probe->ring);
    probe->last_bag_ns = probe->looked_ns = tl_now_ns();
    return 0;
}

int tl_probe_open(struct tl_probe *probe, struct tl_error *err)
{
    struct tl_address address;
    int status = tl_channel_resolve(probe->call->caller, tl_call_text(probe->call, "channel"),
                                    tl_call_text(probe->call, "stream"), &address, probe->channel, err);
    if (status == 0)
        status = tl_probe_move(probe, &address, err);
    if (status < 0)
        tl_fail(err, "no tappable channel named %s: %s", probe->channel, err->message);
    return status;
}

int tl_probe_open_pool(struct tl_probe *probe, struct tl_error *err)
{
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    int status = tl_connection_open(&probe->connection, err);
    if (status == 0)
        status = tl_connection_ask(&probe->connection, json_pack("{ss}", "op", "open_pool"), &reply, err);
    return status < 0 ? status : join_pool(probe, &reply, 0, err);
}

int tl_probe_reconnect(struct tl_probe *probe, struct tl_error *err)
{
    tl_probe_close(probe);
    probe->is_gone = true;
    int status = TL_NO_RUNTIME;
    while (status == TL_NO_RUNTIME && (status = tl_sleep(probe->connection.cancel_fd, RETRY_NS, err)) == 0)
        status = tl_connection_open(&probe->connection, err);
    return status;
}

void tl_probe_close(struct tl_probe *probe)
{
    // The pool goes before the connection, whose end frees the holder's number for someone else.
    tl_holder_free(&probe->holder);
    tl_pool_close(&probe->pool);
    tl_ring_unmap(&probe->ring);
    tl_connection_close(&probe->connection);
    tl_bag_free(&probe->bag);
}

static void skip_to(struct tl_probe *probe, uint64_t sequence)
{
    probe->missed += sequence - probe->next;
    probe->next = sequence;
}

// Takes the oldest bag that is still whole, if there is one.
static bool take(struct tl_probe *probe, size_t limit)
{
    const struct tl_ring *ring = &probe->ring;
    uint64_t tail = tl_ring_tail(ring), head = tl_ring_head(ring);
    if (!tl_before(probe->next, head))
        return false;
    skip_to(probe, tl_earlier(tl_later(probe->next, tail), head));
    while (probe->next != head) {
        if (tl_ring_copy(ring, probe->next, limit, &probe->bag, &probe->about)) {
            probe->next++;
            return true;
        }
        // The writer is at its heels and would overwrite the next bag too, so it gets a lead.
        skip_to(probe, probe->next + (head - probe->next + 1) / 2);
    }
    return false;
}

// Sleeps, unless the runtime has something to say.
static int listen_until(struct tl_probe *probe, int64_t until_ns, struct tl_error *err)
{
    TL_AUTO_MESSAGE struct tl_message message = {0};
    int status = tl_connection_next(&probe->connection, (struct tl_connection_wait){until_ns, -1}, &message, err);
    probe->looked_ns = tl_now_ns();
    if (status > 0)
        take_event(probe, message.body);
    return TL_MIN(status, 0);
}

static int try_to_reopen(struct tl_probe *probe, int64_t until_ns, struct tl_error *err)
{
    if (probe->ring.header)
        tl_call_note(probe->call, "%s has gone; waiting for it to come back", probe->channel);
    tl_ring_unmap(&probe->ring);
    int status = map_output(probe, err);
    if (status == 0)
        tl_call_note(probe->call, "%s is back", probe->channel);
    if (status != TL_REFUSED)
        return status;
    int64_t retry_ns = tl_now_ns() + RETRY_NS;
    return listen_until(probe, TL_MIN(retry_ns, until_ns), err);
}

int tl_probe_next(struct tl_probe *probe, size_t limit, int64_t until_ns, struct tl_error *err)
{
    int64_t now = tl_now_ns();
    int status = now - probe->looked_ns > LISTEN_EVERY_NS ? listen_until(probe, 0, err) : 0;
    for (; status == 0; now = tl_now_ns()) {
        if (probe->ring.header && take(probe, limit)) {
            probe->last_bag_ns = now;
            return 1;
        }
        if (now >= until_ns || (probe->is_gone && !probe->outlasts_reloads))
            return 0;
        int64_t nap_ns = TL_MIN(SHORTEST_NAP_NS + (now - probe->last_bag_ns) / 4, LONGEST_NAP_NS);
        status = probe->is_gone ? try_to_reopen(probe, until_ns, err)
                                : listen_until(probe, TL_MIN(now + nap_ns, until_ns), err);
    }
    return status;
}

void tl_probe_keep_newest(struct tl_probe *probe, uint64_t count)
{
    uint64_t head = probe->ring.header ? tl_ring_head(&probe->ring) : probe->next;
    if (tl_before(probe->next + count, head))
        skip_to(probe, head - count);
}

// Only a hint, as the slots are not held: whoever then holds one has its true format.
static size_t keep_images(struct tl_probe *probe)
{
    struct tl_ring_bag *about = &probe->about;
    size_t count = 0;
    for (size_t i = 0; i < about->frame_count; i++) {
        uint32_t slot = tl_surface_slot(about->frames[i]);
        if (slot < TL_POOL_SLOTS && tl_load(&probe->pool.table->slots[slot].format, relaxed) != TL_FORMAT_BYTES)
            about->frames[count++] = about->frames[i];
    }
    return about->frame_count = count;
}

bool tl_probe_last_video(struct tl_probe *probe, size_t limit)
{
    uint64_t head = tl_ring_head(&probe->ring);
    for (uint64_t back = 1; back <= BAGS_WITH_FRAMES && back <= head; back++)
        if (tl_ring_copy(&probe->ring, head - back, limit, &probe->bag, &probe->about) && keep_images(probe))
            return true;
    return false;
}
