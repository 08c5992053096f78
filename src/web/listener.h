// The socket that the server listens on.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include <tatolab/error.h>

struct tl_web_listener {
    int fd;
    bool is_loopback;
    char authority[INET6_ADDRSTRLEN + sizeof "[]:65535"]; // as a URL on this machine has it
};

// `host` is an address or a name. Port 0 picks a free one.
int tl_web_listen(struct tl_web_listener *listener, const char *host, uint16_t port, struct tl_error *err);

// This end's address, with no brackets; empty on failure. Returns its port.
uint16_t tl_web_local_address(int fd, char text[INET6_ADDRSTRLEN]);
