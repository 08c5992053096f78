// What `tatolab join` takes as its URL: `nats://[user:password@]host[:port]`, or several with commas between.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <tatolab/error.h>

#define TL_SERVERS_MAX 16
#define TL_SERVER_URL_SIZE 280
#define TL_SERVER_SECRET_SIZE 1024

struct tl_servers {
    size_t count;
    char urls[TL_SERVERS_MAX][TL_SERVER_URL_SIZE];   // each with its port, and nothing secret
    char shown[TL_SERVERS_MAX * TL_SERVER_URL_SIZE]; // those, with commas between
    bool wants_tls;                                  // one is `tls://`
    bool is_loopback;                                // all are on this machine
    // One login serves them all. A user with no password is a token.
    char user[TL_SERVER_SECRET_SIZE];
    char password[TL_SERVER_SECRET_SIZE];
};

// An error never quotes `text`.
int tl_servers_parse(const char *text, struct tl_servers *servers, struct tl_error *err);
