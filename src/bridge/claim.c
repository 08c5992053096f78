#include "bridge/claim.h"

#include <string.h>

#include "wire/json.h"

// An objection that comes later than this still takes the name back.
#define WAIT_NS (150 * TL_MILLISECOND)

static void announce(struct tl_bridge *bridge, int64_t now_ns)
{
    struct tl_claim *claim = &bridge->claim;
    bool holds = claim->state == TL_CLAIM_HELD;
    // A holder repeats it for two halves of a cluster that meet again.
    claim->repeat_ns = now_ns + (holds ? TL_SILENCE_NS : TL_HEARTBEAT_NS);
    tl_bridge_tell_machine(bridge, bridge->machine,
                           json_pack("{sssI}", "op", "claim", "since_ms", holds ? claim->since_ms : INT64_MAX));
}

void tl_claim_connected(struct tl_bridge *bridge, int64_t now_ns)
{
    bridge->claim.settle_ns = now_ns + (bridge->claim.state == TL_CLAIM_ASKING ? WAIT_NS : TL_SILENCE_NS);
    announce(bridge, now_ns);
}

void tl_claim_on_note(struct tl_bridge *bridge, const struct tl_note *note)
{
    struct tl_claim *claim = &bridge->claim;
    int64_t instance = tl_json_get_int(note->body, "instance", 0);
    int64_t since_ms = tl_json_get_int(note->body, "since_ms", INT64_MAX);
    if (strcmp(note->from, bridge->machine) != 0 || instance == bridge->instance)
        return;
    bool is_earlier = claim->since_ms < since_ms || (claim->since_ms == since_ms && bridge->instance < instance);
    if (claim->state == TL_CLAIM_HELD && is_earlier) {
        announce(bridge, note->arrived_ns);
    } else if (since_ms != INT64_MAX) {
        claim->state = TL_CLAIM_REFUSED;
        claim->settle_ns = note->arrived_ns + TL_SILENCE_NS;
        claim->repeat_ns = note->arrived_ns + TL_HEARTBEAT_NS;
    }
}

void tl_claim_tick(struct tl_bridge *bridge, int64_t now_ns)
{
    struct tl_claim *claim = &bridge->claim;
    if (!bridge->server_state.is_up)
        return;
    if (claim->state != TL_CLAIM_HELD && now_ns >= claim->settle_ns) {
        claim->state = TL_CLAIM_HELD;
        claim->since_ms = tl_to_wall_ns(now_ns) / TL_MILLISECOND;
        claim->repeat_ns = now_ns;
    }
    if (now_ns >= claim->repeat_ns)
        announce(bridge, now_ns);
    tl_bridge_wake_by(bridge, claim->repeat_ns);
    if (claim->state != TL_CLAIM_HELD)
        tl_bridge_wake_by(bridge, claim->settle_ns);
}
