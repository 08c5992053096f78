// publish/ has StreamSink. Its main thread (stream_sink.c) only reads bags into the queues of tracks/, and drops what
// has waited too long, so no source waits for the network. A second (publisher.c) empties them into one session after
// another.
#pragma once

#include <pthread.h>

#include "publish/session.h"
#include "tracks/tracks.h"

// Starts zeroed, but for `url` and `tracks`, and does not move.
struct tl_publisher {
    struct tl_url url;
    struct tl_publish_session session;
    pthread_t thread;

    pthread_mutex_t lock; // for all below
    pthread_cond_t changed;
    struct tl_tracks tracks;
    uint64_t lost; // since that was last logged
    int64_t reported_ns;
    bool is_ending;

    struct tl_publish_lane {
        AVBufferRef *format; // NULL unless the track is in the session
        AVStream *stream;
        int64_t last_dts;
    } lanes[TL_MAX_TRACKS];
    int64_t start_ns;    // the session's time zero
    int64_t failed_ns;   // when the outage began; 0 for none
    int64_t announce_ns; // when to log that the session works; 0 once that is done
    bool was_turned_away;
    uint64_t failures; // in this outage
};

int tl_publisher_start(struct tl_publisher *self, struct tl_error *err);

// Takes one bag, if there is one.
int tl_publisher_read(struct tl_publisher *self, struct tl_error *err);

// Sends what is queued, for a second at most, and counts the rest as lost.
void tl_publisher_stop(struct tl_publisher *self);
