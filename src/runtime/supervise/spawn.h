// Starting a child, without waiting for it to get going.
#pragma once

#include <sys/types.h>

#include <jansson.h>
#include <tatolab/error.h>

#include "wire/channel.h"

// The child has /dev/null as stdin. Each of its other descriptors is paired with one that the runtime keeps.
#define TL_CHILD_FDS (TL_LOG_FD + 1)

// Runs `command`, a list of text, in the recipe's project and environment, as the leader of a process group that is
// killed when either end of `lifeline` closes. A child that cannot run says why on stderr and exits with 127.
// Returns its ID and fills `ours` and `lifeline`, or returns -1.
pid_t tl_spawn(const json_t *command, const json_t *recipe, int ours[TL_CHILD_FDS], int lifeline[2],
               struct tl_error *err);

// What tl_spawn needs of a recipe, with `changes`, each `NAME=value`, made to its environment. The caller owns the
// result; NULL when out of memory.
json_t *tl_launch_settings(const json_t *recipe, const json_t *changes);

// For the `errno` of a process or thread that could not start: which limit to raise, in brackets, or "".
const char *tl_spawn_advice(int error);
