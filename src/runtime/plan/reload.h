// What passes from a stream's graph to the one that replaces it.
//
// A reload replaces processes, and little else. An output that the new graph has too keeps its ring, and a link keeps
// its ID, its counts and its place in that ring. So no bag can fall between the two graphs.
#pragma once

#include "runtime/plan/graph.h"

// Returns 0 if a node of `old` can run on in `new` as it is, else -1 with the reason.
int tl_reload_check_node(const struct tl_graph *old, struct tl_node *node, const struct tl_graph *new,
                         struct tl_error *why);
// If not, the nodes that had finished run again too, since the changed ones may need their bags.
bool tl_reload_changes_nothing(const struct tl_graph *old, const struct tl_graph *new);
// When both ends of a lossless link restart, the old reader empties it. One that is between two processes cannot.
// With no `new`, every node restarts.
bool tl_reload_would_lose_a_queue(const struct tl_graph *old, const struct tl_graph *new);
// Sets the `successor` of each link of `old`. `new` may be NULL.
void tl_reload_match_links(const struct tl_graph *old, const struct tl_graph *new);
// Once the nodes that leave have gone. What `new` had made in vain is left in `old`, to be freed with it.
void tl_reload_hand_over(struct tl_graph *old, struct tl_graph *new);
