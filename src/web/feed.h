// A streaming response of JSON lines, written by its own thread through a socket pair. A stalled client blocks only
// that thread, and costs only the sockets' buffers.
#pragma once

#include "web/route.h"

// Runs on the feed's thread, and is cancelled when the client goes. An item becomes a line, and a note `{"note":
// text}`. A failure before any output fails the request; a later one is sent as a last note.
typedef int tl_feed_writer(struct tl_call *call, struct tl_error *err);

// With the argument `polled`, the answer is only the ID under which polled_feeds.h keeps the feed.
int tl_web_reply_feed(struct tl_web_request *request, tl_feed_writer *writer, struct tl_error *err);

// For the writer: lets the answer begin, with an empty line.
void tl_feed_begin(const struct tl_call *call);

struct tl_feed;

// Appends the lines that are waiting, the last perhaps in part. False once the feed has ended and they are all read.
bool tl_feed_drain(struct tl_feed *feed, struct tl_buffer *out);
// Cancels its writer, and frees it.
void tl_feed_close(struct tl_feed *feed);
