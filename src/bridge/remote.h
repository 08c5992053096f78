// The machines that this one reads from. Each `want` and its answer renew the lease, show that the machine is there,
// and probe its clock.
#pragma once

#include "bridge/import.h"

void tl_remotes_on_note(struct tl_bridge *bridge, const struct tl_note *note);
int tl_remotes_take_message(struct tl_bridge *bridge, const char *op, struct tl_message *message, struct tl_error *err);
void tl_remotes_tick(struct tl_bridge *bridge, int64_t now_ns);
// Tells each that nothing is read any longer.
void tl_remotes_leave(struct tl_bridge *bridge);
