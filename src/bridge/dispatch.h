// Notes from other machines, and whether this one is online. The most that a note can get is a lease on a public
// output.
#pragma once

#include "bridge/claim.h"
#include "bridge/lease.h"
#include "bridge/remote.h"

void tl_bridge_on_note(struct tl_bridge *bridge, const char *subject, const char *data, size_t size,
                       int64_t arrived_ns);
// Does all that is due, or that a message left for it.
void tl_bridge_tick(struct tl_bridge *bridge, int64_t now_ns);
