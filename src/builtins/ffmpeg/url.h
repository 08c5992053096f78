// A URL as users write it in a config, with the password unescaped or not.
#pragma once

#include <tatolab/tatolab.h>

// What a config key takes.
struct tl_url_kind {
    const char *key;
    const char *const *schemes; // such as "rtsp://"; ends with NULL
    const char *wrong_scheme;   // the error
};

struct tl_url {
    const char *scheme; // one of the kind's
    char full[1024];    // for FFmpeg; never to be shown
    char shown[320];    // the scheme and the host, since a secret may be in the path or the query too
};

// No error shows any of `text`.
int tl_url_parse(const struct tl_url_kind *kind, const char *text, struct tl_url *url, struct tl_error *err);
