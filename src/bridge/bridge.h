// The bridge: one process that carries this machine's public outputs to the server, and brings those of others back.
//
// The main thread does everything, but for packets that arrive: libnats's one delivering thread writes those straight
// to their rings.
#pragma once

#include <tatolab/clock.h>

#include "base/text.h"
#include "bridge/presence.h"
#include "bridge/server.h"
#include "shm/holder.h"
#include "shm/link.h"
#include "shm/node_page.h"
#include "wire/channel.h"

// How often a lease is renewed, and how long a machine may be silent before it counts as gone.
#define TL_BEAT_NS TL_SECOND
#define TL_SILENCE_NS (5 * TL_SECOND)
// Of one other machine.
#define TL_MOST_OUTPUTS_READ 256

// This bridge's hold on the machine's name.
struct tl_claim {
    enum {
        TL_CLAIM_ASKING,
        TL_CLAIM_HELD,
        TL_CLAIM_REFUSED
    } state;
    int64_t since_ms;  // by the wall clock: when it last began to hold it
    int64_t settle_ns; // when it will, if no one objects
    int64_t repeat_ns;
};

struct tl_bridge {
    char runtime_id[TL_ID_SIZE];
    char machine[TL_NAME_SIZE];
    char identity[TL_NAME_SIZE];
    int64_t instance; // random, for this process
    struct tl_channel control;
    struct tl_node_page *page;
    uint32_t mail_taken; // the page's `mail` when the control socket was last read
    int bell;
    struct tl_pool pool;
    struct tl_holder holder;
    json_t *catalog;

    struct tl_server server;
    struct tl_server_state server_state;
    struct tl_claim claim;
    bool is_online;        // connected, under a name of its own
    struct tl_error fault; // why not; empty until that is known
    int64_t due_ns;        // when the main thread next has something to do by the clock

    struct tl_export *exports;
    struct tl_lease *leases;
    struct tl_buffer packet;

    // Guards what the delivering thread uses: changes to this list and those of imports, each remote's offset, and
    // each import's `arrivals`.
    pthread_mutex_t lock;
    struct tl_remote *remotes;
};

// A note from another machine.
struct tl_heard {
    char from[TL_NAME_SIZE];
    const json_t *note;
    int64_t arrived_ns;
};

// Asks for the ticks to be called by then. Each tick asks again.
static inline void tl_bridge_wake_by(struct tl_bridge *bridge, int64_t time_ns)
{
    bridge->due_ns = TL_MIN(bridge->due_ns, time_ns);
}

// talk.c
// That of an `add_source` or an `add_reader`. No link of the bridge is lossless, and it counts none of their losses.
struct tl_wiring tl_bridge_wiring(const json_t *body);
// Both take their JSON.
void tl_bridge_tell_runtime(struct tl_bridge *bridge, json_t *body);
// Any thread.
void tl_bridge_tell_machine(struct tl_bridge *bridge, const char *machine, json_t *note);
// Acts on whatever came on a subject for notes.
void tl_bridge_hear(struct tl_bridge *bridge, const char *subject, const char *data, size_t size, int64_t arrived_ns);
// Does all that is due, or that was left for it by a message.
void tl_bridge_tick(struct tl_bridge *bridge, int64_t now_ns);

// claim.c
void tl_claim_connected(struct tl_bridge *bridge, int64_t now_ns);
void tl_claim_hear(struct tl_bridge *bridge, const struct tl_heard *heard);
void tl_claim_tick(struct tl_bridge *bridge, int64_t now_ns);

// lease.c
void tl_leases_hear_want(struct tl_bridge *bridge, const struct tl_heard *heard);
void tl_leases_hear_got(struct tl_bridge *bridge, const struct tl_heard *heard);
void tl_leases_take_offer(struct tl_bridge *bridge, const json_t *body);
void tl_leases_tick(struct tl_bridge *bridge, int64_t now_ns);
// Ends them all, with a goodbye if it is online.
void tl_leases_end(struct tl_bridge *bridge);

// remote.c
void tl_remotes_hear(struct tl_bridge *bridge, const struct tl_heard *heard);
int tl_remotes_take_message(struct tl_bridge *bridge, const char *op, struct tl_message *message, struct tl_error *err);
void tl_remotes_tick(struct tl_bridge *bridge, int64_t now_ns);
// Tells each that nothing is read any longer.
void tl_remotes_leave(struct tl_bridge *bridge);
