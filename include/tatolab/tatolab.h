// The whole C API for nodes. Start at node.h; api.h has the rules on ownership and NULL.
#ifndef TATOLAB_TATOLAB_H
#define TATOLAB_TATOLAB_H

#include "bag.h"
#include "clock.h"
#include "error.h"
#include "frame.h"
#include "gpu.h"
#include "image.h"
#include "log.h"
#include "node.h"
#include "port.h"

#endif
