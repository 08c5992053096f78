// A streaming response of JSON lines, written by its own thread through a socket pair. A stalled client blocks only
// that thread, and costs only the sockets' buffers.
#pragma once

#include "web/route.h"

// Runs on the feed's thread, and is cancelled when the client goes. An item becomes a line, and a note `{"note":
// text}`. A failure before any output fails the request; a later one is sent as a last note.
typedef int tl_feed_writer(struct tl_call *call, struct tl_error *err);

int tl_web_reply_feed(struct tl_web_request *request, tl_feed_writer *writer, struct tl_error *err);

// For the writer: lets the answer begin, with an empty line.
void tl_feed_begin(const struct tl_call *call);
