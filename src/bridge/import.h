// Outputs of other machines, and the machines that they come from.
#pragma once

#include "bridge/export.h"
#include "bridge/lateness.h"

// Another machine, for as long as something of it is read here.
struct tl_remote {
    struct tl_remote *next;
    char name[TL_NAME_SIZE];
    struct tl_import *imports;
    struct tl_offset offset;
    unsigned answers; // since it was last away
    bool is_away;     // neither this nor `answers` while it has only just been asked
    int64_t version;  // that it last spoke
    int64_t heard_ns, ask_ns;
    struct tl_lateness lateness;
};

struct tl_import {
    struct tl_import *next;
    char output[TL_ADDRESS_SIZE]; // `machine/stream/node/port`
    const char *address;          // that, less the machine
    char subject[TL_SUBJECT_SIZE];
    natsSubscription *subscription;
    enum tl_offer offer;
    bool has_failed;
    json_t *report; // as last sent to the runtime

    // Under the bridge's lock.
    struct tl_arrivals {
        natsSubscription *from; // NULL while packets are not taken
        struct tl_ring ring;
        struct tl_writer writer;
        struct tl_assembly assembly;
        struct tl_last_time last_time;
        struct tl_bag scratch;
        uint64_t bytes;
        bool has_frames;
        struct tl_error refusal; // why a bag was last refused, until that is logged
    } arrivals;
    uint64_t bytes_before; // as of the last heartbeat
    int64_t next_log_ns, trimmed_ns;
};

// From an `output` message. NULL on failure.
struct tl_import *tl_import_new(struct tl_bridge *bridge, const struct tl_address *output,
                                const struct tl_message *message, struct tl_error *err);
// Once it is in no remote's list.
void tl_import_free(struct tl_import *import);

// Starts or stops taking its packets. What it misses meanwhile is counted when the same ring comes again.
void tl_import_listen(struct tl_bridge *bridge, struct tl_import *import, bool listens);
// The source says that it has no more to send. If the ring's end did not arrive, that is an uncounted gap. What an
// output writes while it is not exposed is not meant for this machine, and so is no loss.
void tl_import_on_idle(struct tl_bridge *bridge, struct tl_import *import, enum tl_offer offer);
// About once a second: logs refusals, and gives back the memory of an output that has gone quiet.
void tl_import_heartbeat(struct tl_bridge *bridge, struct tl_import *import, int64_t now_ns);
