// The runtime: the daemon that holds every stream. control/ serves commands. plan/ loads and stores a stream's graph.
// supervise/ starts, wires and stops nodes. log/ writes their records, and inspect/ keeps their history. remote/ runs
// the bridge. serve.c is the loop.
//
// Everything runs on that one loop. An event (a message, an exit, a deadline) only records what happened and marks the
// runtime dirty. Before the loop waits again, each part reconciles: it compares what is with what should be, acts, and
// frees what is finished. So no callback finds its object gone, and no order of events is a special case.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <uv.h>

#include <tatolab/clock.h>

#include "base/address.h"
#include "base/error_code.h"
#include "base/text.h"

struct tl_runtime {
    uv_loop_t loop;
    char id[TL_ID_SIZE];
    char machine[TL_NAME_SIZE];
    bool is_stopping;

    struct tl_frames *frames;
    struct tl_bridge_process *bridge;
    struct tl_journal *own_log;
    struct tl_stream *streams; // in load order
    struct tl_load *loads;
    struct tl_client *clients;
    struct tl_program *programs;
    struct tl_process *processes;
    struct tl_journal *journals;

    // See inspect/history.h.
    struct tl_history {
        int64_t due_ns; // 0 at rest
        bool was_active, has_rested;
    } history;

    uint64_t serial;      // numbers links, rings and clients
    int64_t last_load_ms; // no two loads share one, as it names their logs

    // For the pass of reconciling that is under way.
    bool is_dirty;
    int64_t now_ns;
    int64_t alarm_ns;
    unsigned launches_left; // forks are slow, so a large stream starts over several turns of the loop
};

// Whether an address names a machine other than this one.
static inline bool tl_runtime_is_other_machine(const struct tl_runtime *runtime, const struct tl_address *address)
{
    return address->machine[0] && !tl_name_is_same(address->machine, runtime->machine);
}

static inline void tl_runtime_mark_dirty(struct tl_runtime *runtime)
{
    runtime->is_dirty = true;
}

// While reconciling: whether `time_ns` has come. If not, the runtime will reconcile again then.
static inline bool tl_runtime_is_due(struct tl_runtime *runtime, int64_t time_ns)
{
    if (time_ns > runtime->now_ns && time_ns < runtime->alarm_ns)
        runtime->alarm_ns = time_ns;
    return time_ns <= runtime->now_ns;
}

// While reconciling: whether a process may be started in this turn.
static inline bool tl_runtime_may_launch(struct tl_runtime *runtime)
{
    if (!runtime->launches_left) {
        runtime->alarm_ns = runtime->now_ns;
        return false;
    }
    runtime->launches_left--;
    return true;
}
