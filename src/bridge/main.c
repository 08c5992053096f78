#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "bridge/run.h"

int main(int argc, char **argv)
{
    // OpenSSL writes to its socket with plain write().
    signal(SIGPIPE, SIG_IGN);
    if (argc == 2 && strcmp(argv[1], "--survey") == 0)
        return tl_bridge_discover();
    if (argc == 1)
        return tl_bridge_run();
    fputs("tatolab-bridge is run by the runtime. To reach other machines, use `tatolab join`.\n", stderr);
    return 2;
}
