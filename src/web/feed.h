// An endless body of JSON lines, which a thread of its own writes. Between the two is a socket pair, so a client that
// stalls holds up that thread, and costs no more than the sockets' buffers.
#pragma once

#include "web/route.h"

// Runs on the feed's thread. What it emits becomes a line, and a note `{"note": text}`. It is cancelled when the client
// goes. A failure before it has written anything is the request's, and a later one is a last note.
typedef int tl_feed_writer(struct tl_call *call, struct tl_error *err);

int tl_web_reply_feed(struct tl_web_request *request, tl_feed_writer *writer, struct tl_error *err);

// For the writer: lets the answer begin, with an empty line.
void tl_feed_begin(const struct tl_call *call);
