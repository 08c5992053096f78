#include "bridge/run.h"

int tl_bridge_survey(void)
{
    return 1;
}
