// Who reads this machine's outputs. Each `want` renews a machine's lease on all that it lists, and ends it on the rest.
#pragma once

#include "bridge/export.h"

void tl_leases_on_want(struct tl_bridge *bridge, const struct tl_note *note);
void tl_leases_on_got(struct tl_bridge *bridge, const struct tl_note *note);
void tl_leases_take_offer(struct tl_bridge *bridge, const json_t *body);
void tl_leases_tick(struct tl_bridge *bridge, int64_t now_ns);
// Ends them all, with a goodbye if it is online.
void tl_leases_end(struct tl_bridge *bridge);
