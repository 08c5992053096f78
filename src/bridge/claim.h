// One bridge to a name. Each announces itself on that name's own subject, and an earlier one objects.
// The server keeps nothing, so a name is free the moment that its holder is gone.
#pragma once

#include "bridge/bridge.h"

void tl_claim_connected(struct tl_bridge *bridge, int64_t now_ns);
void tl_claim_on_note(struct tl_bridge *bridge, const struct tl_note *note);
void tl_claim_tick(struct tl_bridge *bridge, int64_t now_ns);
