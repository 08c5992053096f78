// Watching an output from outside. The ring is mapped read-only and polled, so its writer cannot tell, and a probe
// that is slow or suspended loses only its own bags. One thread at a time.
#pragma once

#include <sys/types.h>

#include "client/call.h"
#include "shm/holder.h"
#include "shm/ring.h"

// Starts as tl_probe_for, and must not move.
struct tl_probe {
    const struct tl_call *call;
    struct tl_connection connection;
    struct tl_pool pool;
    struct tl_holder holder;

    struct tl_address address;
    char channel[TL_ADDRESS_SIZE];
    bool outlasts_reloads; // set this to wait for an output that has gone, and go on when it is back
    bool is_passive;       // set this to look on also while only another caller's `attach` makes the output flow
    bool is_gone;

    struct tl_ring ring;
    ino_t ring_inode;
    uint64_t next;
    uint64_t missed;   // bags that were overwritten before it got to them
    int64_t looked_ns; // when it last listened to the runtime
    int64_t last_bag_ns;

    // The latest bag.
    struct tl_bag bag;
    struct tl_ring_bag about;
};

static inline struct tl_probe tl_probe_for(const struct tl_call *call)
{
    return (struct tl_probe){.call = call, .connection = tl_connection_for(call->caller)};
}

// The address that a CHANNEL and a `--stream`, which may be NULL, stand for. `shown` is filled even on failure.
int tl_channel_resolve(const struct tl_caller *caller, const char *typed, const char *typed_stream,
                       struct tl_address *address, char shown[TL_ADDRESS_SIZE], struct tl_error *err);

// Opens the output that the call's `channel`, `stream` and `attach` name. Only later bags are seen.
int tl_probe_open(struct tl_probe *probe, struct tl_error *err);
// Opens another output, or a first one, over the same connection.
int tl_probe_move(struct tl_probe *probe, const struct tl_address *address, struct tl_error *err);
// Opens only the frame pool.
int tl_probe_open_pool(struct tl_probe *probe, struct tl_error *err);
// After TL_RUNTIME_LOST: lets go of every frame, and waits for another runtime to have the output.
int tl_probe_reconnect(struct tl_probe *probe, struct tl_error *err);
void tl_probe_close(struct tl_probe *probe);

#define TL_AUTO_PROBE __attribute__((cleanup(tl_probe_close)))

// Copies up to `limit` bytes of the next bag. Returns 1; 0 when there is none by `until_ns`, or the output is gone for
// good; or a failure.
int tl_probe_next(struct tl_probe *probe, size_t limit, int64_t until_ns, struct tl_error *err);
// Counts all but the newest `count` of the bags that wait as missed.
void tl_probe_keep_newest(struct tl_probe *probe, uint64_t count);
// Copies up to `limit` bytes of the newest bag that names an image, among the last few, which may be older than the
// probe. `about` then lists its images alone. False when there is none.
bool tl_probe_last_video(struct tl_probe *probe, size_t limit);
