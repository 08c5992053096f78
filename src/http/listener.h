// The socket that the server listens on.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include <tatolab/error.h>

struct tl_http_listener {
    int fd;
    bool is_loopback;
    char authority[INET6_ADDRSTRLEN + sizeof "[]:65535"]; // as a URL on this machine has it
};

// `host` is an address or a name. Port 0 picks a free one. `dashes` go before the names of those two in an error.
int tl_http_listen(struct tl_http_listener *listener, const char *host, uint16_t port, const char *dashes,
                   struct tl_error *err);

// This end's address, with no brackets; empty on failure. Returns its port.
uint16_t tl_http_local_address(int fd, char text[INET6_ADDRSTRLEN]);
