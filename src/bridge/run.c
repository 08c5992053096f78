#include "bridge/run.h"

int tl_bridge_run(void)
{
    return 1;
}
