// The bridge: one process that carries this machine's public outputs to the NATS server, and brings those of others
// back. Bags travel as packets, and control messages as JSON notes. A file calls only those on earlier lines:
//
//   presence.c (subjects), packet.c (reassembly), offset.c (clocks), connect.c (login and TLS)
//   net_bag.c (a bag's format), congestion.c and lateness.c (flow control), server.c (the connection)
//   bridge.c (sending notes and messages)
//   claim.c (the machine's name), export.c and import.c (one output, going out or coming in)
//   lease.c (who reads from this machine), remote.c (whom it reads from)
//   dispatch.c (incoming notes and timers)
//   run.c (the main loop), discovery.c (listing the machines)
//
// The main thread does everything, except that libnats's one delivery thread writes arriving bags to their rings.
#pragma once

#include "base/error_code.h"
#include "base/text.h"
#include "bridge/presence.h"
#include "bridge/server.h"
#include "endpoint/endpoint.h"

// How often a lease is renewed, and how long a machine may be silent before it counts as gone.
#define TL_HEARTBEAT_NS TL_SECOND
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
    uint32_t messages_seen; // the page's `messages_sent` when the control socket was last read
    int wake_fd;            // an eventfd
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

    // Guards what the delivery thread uses: changes to this list and those of imports, each remote's offset, and
    // each import's `arrivals`.
    pthread_mutex_t lock;
    struct tl_remote *remotes;
};

// A note from another machine.
struct tl_note {
    char from[TL_NAME_SIZE];
    const json_t *body;
    int64_t arrived_ns;
};

// Asks for the ticks to be called by then. Each tick asks again.
static inline void tl_bridge_wake_by(struct tl_bridge *bridge, int64_t time_ns)
{
    bridge->due_ns = TL_MIN(bridge->due_ns, time_ns);
}

// Both take their JSON. Any thread may call the second.
void tl_bridge_tell_runtime(struct tl_bridge *bridge, json_t *body);
void tl_bridge_tell_machine(struct tl_bridge *bridge, const char *machine, json_t *note);
