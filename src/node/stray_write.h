// Frames that a node received are mapped read-only, and some libraries write all the same. That ends the node.
#pragma once

#include "shm/holder.h"

// From now on, such a write says what it was before the node dies. Borrows `holder`, which may still be zeroed.
void tl_explain_stray_writes(const struct tl_holder *holder);
