// tatolab-dispatcher.
#include "node/sdk.h"

int main(int argc, char **argv)
{
    return tl_dispatcher_main(argc, argv);
}
