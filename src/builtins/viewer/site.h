// viewer/ has WebViewer. web_viewer.c hands each frame to picture.c, and site.c answers clients from there.
#pragma once

#include "http/server.h"
#include "viewer/picture.h"

// Borrows both.
struct tl_http_site tl_viewer_site(const struct tl_http_guard *guard, struct tl_pictures *pictures);
