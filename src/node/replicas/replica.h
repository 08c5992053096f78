// replicas/ shares a node's bags among several processes. The dispatcher (dispatcher.c) has the node's ports. It gives
// each bag to a replica that is idle, and sends on what the replicas write in the order of those bags. A replica is an
// ordinary node whose links all lead to the dispatcher; replica.c has the little that differs for it.
//
// Every link stays one writer's and one reader's, so a replica may be killed at any instruction, like any node.
#pragma once

#include "node/context.h"

// Appends what a replica would have learnt from the link that the bag came by.
void tl_replica_wrap(struct tl_bag *bag, uint64_t dropped);
// Takes that off again, and puts it where a node looks for it. With the lock held.
void tl_replica_unwrap(struct tl_input *input, struct tl_bag *bag);

// Drops and counts the bag that a call has left unread. Until it is gone, no later result could leave.
void tl_replica_pass_over(struct tl_context *ctx);

// Between calls: tells the dispatcher how many bags it is done with. The count is the timestamp of a bag on the last
// output, which has a key if the replica takes no more.
void tl_replica_report(struct tl_context *ctx);
