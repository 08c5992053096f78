#include "http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"

uint16_t tl_http_local_address(int fd, char text[INET6_ADDRSTRLEN])
{
    union {
        struct sockaddr_in6 v6;
        struct sockaddr_in v4;
        struct sockaddr any;
    } address = {0};
    *text = '\0';
    if (getsockname(fd, &address.any, &(socklen_t){sizeof address}) < 0)
        return 0;
    if (address.any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address.v4.sin_addr, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        inet_ntop(AF_INET, &address.v6.sin6_addr.s6_addr[12], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &address.v6.sin6_addr, text, INET6_ADDRSTRLEN);
    return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

// Returns the descriptor, or -1 with errno set.
static int listen_at(const struct addrinfo *address)
{
    TL_AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    // Without this, a server that has just ended would keep its port for a minute.
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return tl_take_fd(&fd);
}

static void describe(struct tl_http_listener *listener)
{
    char bound[INET6_ADDRSTRLEN];
    uint16_t port = tl_http_local_address(listener->fd, bound);
    listener->is_loopback = strncmp(bound, "127.", 4) == 0 || strcmp(bound, "::1") == 0;
    const char *shown = strcmp(bound, "0.0.0.0") == 0 ? "127.0.0.1" : strcmp(bound, "::") == 0 ? "::1" : bound;
    snprintf(listener->authority, sizeof listener->authority, strchr(shown, ':') ? "[%s]:%u" : "%s:%u", shown, port);
}

int tl_http_listen(struct tl_http_listener *listener, const char *host, uint16_t port, const char *dashes,
                   struct tl_error *err)
{
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *found = NULL;
    int fault = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (fault)
        return tl_fail(err,
                       "cannot listen on \"%.200s\": %s. %shost takes an address of this machine, such as 127.0.0.1",
                       host, gai_strerror(fault), dashes);
    // A name may resolve to an address that is disabled, which is skipped. An address in use is an error.
    int cause = 0;
    listener->fd = -1;
    for (const struct addrinfo *at = found; at && listener->fd < 0 && cause != EADDRINUSE; at = at->ai_next) {
        listener->fd = listen_at(at);
        cause = errno;
    }
    freeaddrinfo(found);
    if (listener->fd >= 0) {
        describe(listener);
        return 0;
    }
    const char *advice = cause == EADDRINUSE || cause == EACCES ? "port takes another, or 0 for a free one"
                                                                : "host takes an address of this machine";
    return tl_fail(err, "cannot listen on port %u of %s: %s. %s%s", port, host,
                   cause == EADDRINUSE ? "it is in use" : strerror(cause), dashes, advice);
}
