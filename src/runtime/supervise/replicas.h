// A node with `replicas`. To the rest of the runtime it is one node, whose process is the dispatcher (node/replicas/).
// Each replica is a node of its own, with the same spec, that is in no graph and is linked only to the dispatcher.
#pragma once

#include "runtime/supervise/node.h"

// For a node whose own memory has been made. What a failure leaves is for tl_replicas_destroy.
int tl_replicas_create(struct tl_node *node, struct tl_error *err);
// None may have a process.
void tl_replicas_destroy(struct tl_node *node);

// As a new dispatcher is launched: the replicas that had ended with the last one start again.
void tl_replicas_revive(struct tl_node *node);
// Starts and ends them, tells the dispatcher how they are, and gives the node the state of the best of them.
void tl_replicas_reconcile(struct tl_node *node);
