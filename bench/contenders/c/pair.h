// Runs a peer or a floor as two processes.
#ifndef BENCH_PAIR_H
#define BENCH_PAIR_H

#include "work.h"

// Each process calls these for its own end. `send` and `receive` wait for as long as they must.
struct transport {
    void (*open)(const struct side *side, bool is_sender);
    void (*send)(struct message message);
    struct message (*receive)(void);
};

// With `echoes`, the receiver sends each message first, and the sender only returns it. Returns the exit status.
int run_pair(const struct transport *transport, bool echoes);

#endif
