// One connection to a media server, through FFmpeg's muxer for its protocol. Except for the DNS look-up, no call blocks
// for more than a few seconds, or past `give_up_ns`. One thread at a time.
#pragma once

#include <stdatomic.h>

#include <libavformat/avformat.h>

#include "ffmpeg/url.h"
#include "tracks/queue.h"

extern const struct tl_url_kind tl_publish_urls;

// Starts zeroed, but for `url`, and does not move.
struct tl_publish_session {
    const struct tl_url *url;
    _Atomic int64_t give_up_ns; // 0 for never; any thread may set it
    AVFormatContext *muxer;
    int64_t deadline_ns;
    bool is_connected;
};

// Adds the stream that starts with `first`. Fails, for good, when the protocol cannot carry it.
AVStream *tl_publish_add_stream(struct tl_publish_session *session, const struct tl_sample *first,
                                struct tl_error *err);

// Both give the bare cause of a failure, after which the session is only to be closed.
int tl_publish_connect(struct tl_publish_session *session, struct tl_error *err);
int tl_publish_write(struct tl_publish_session *session, AVPacket *packet, struct tl_error *err);

// It can be used again afterwards.
void tl_publish_close(struct tl_publish_session *session);
