// A network camera's URL, as people write it.
#pragma once

#include <tatolab/tatolab.h>

struct tl_camera_url {
    bool is_rtsp;
    char full[1024]; // for FFmpeg, with the password escaped
    char shown[320]; // the scheme, host and port: a path may hold a password too
};

// No error quotes the URL.
int tl_camera_url_parse(const char *text, struct tl_camera_url *url, struct tl_error *err);
