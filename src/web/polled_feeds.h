// Feeds that a page reads by short requests to `/api/feed`. A browser has six connections for all its windows on one
// server, so responses that never end would soon use them up. Any thread.
#pragma once

#include "web/feed.h"

// Takes `feed`, and answers with its ID. It is closed when the page says so, or has not asked for some seconds.
// A route may have as many as its `limit` of requests.
int tl_polled_feeds_add(struct tl_web_request *request, struct tl_feed *feed, struct tl_error *err);

// Closes them all, once no request is under way.
void tl_polled_feeds_end(void);
