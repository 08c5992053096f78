#include "tracks/tracks.h"

#include <string.h>

#include <libavutil/common.h>

#define TOO_MANY "a sink takes %d tracks at most; add another"

int tl_tracks_open(struct tl_tracks *tracks, struct tl_context *ctx, struct tl_error *err)
{
    tracks->ctx = ctx;
    tracks->input = tl_input(ctx, "tracks", err);
    if (!tracks->input)
        return -1;
    return tl_input_link_count(tracks->input) > TL_MAX_TRACKS ? tl_fail(err, TOO_MANY, TL_MAX_TRACKS) : 0;
}

void tl_tracks_close(struct tl_tracks *tracks)
{
    TL_EACH_TRACK(track, tracks) {
        tl_track_report(track);
        tl_track_free(track);
    }
    tracks->count = 0;
    tl_bag_free(&tracks->bag);
}

const struct tl_track *tl_tracks_latest(const struct tl_tracks *tracks)
{
    const struct tl_track *latest = NULL;
    TL_EACH_TRACK(track, tracks)
        if (track->seen_ns > (latest ? latest->seen_ns : 0))
            latest = track;
    return latest;
}

size_t tl_tracks_missing(const struct tl_tracks *tracks)
{
    size_t missing = tl_input_link_count(tracks->input);
    TL_EACH_TRACK(track, tracks)
        missing -= missing && (track->seen_ns || track->is_refused);
    return missing;
}

bool tl_track_comes_before(const struct tl_track *a, const struct tl_track *b)
{
    return a->is_video != b->is_video ? a->is_video : strcmp(a->source, b->source) < 0;
}

static struct tl_track *find_track(struct tl_tracks *tracks, const char *source)
{
    TL_EACH_TRACK(track, tracks)
        if (strcmp(track->source, source) == 0)
            return track;
    if (tracks->count == TL_MAX_TRACKS)
        return NULL;
    tracks->items[tracks->count] = (struct tl_track){.ctx = tracks->ctx, .source = source, .is_live = tracks->is_live};
    return &tracks->items[tracks->count++];
}

// A track whose stamps are by another clock, such as another machine's, is lined up by its arrival.
static void line_up(struct tl_track *track, const struct tl_track *other, int64_t stamp_ns)
{
    int64_t position_ns = other->dts_ns + (tl_now_ns() - other->seen_ns);
    bool was_apart = track->shift_ns;
    track->shift_ns = FFABS(stamp_ns - position_ns) > TL_MAX_GAP_NS ? position_ns - stamp_ns : 0;
    if (track->shift_ns && !was_apart)
        tl_log(track->ctx, TL_WARN,
               "the timestamps of %s and %s are over an hour apart, so they are lined up by arrival", track->source,
               other->source);
}

int tl_tracks_read(struct tl_tracks *tracks, struct tl_error *err)
{
    int result = tl_read(tracks->input, &tracks->bag, err);
    if (result <= 0)
        return result;
    struct tl_track *track = find_track(tracks, tracks->bag.source);
    if (!track)
        return tl_fail(err, "cannot use %s: " TOO_MANY, tracks->bag.source, TL_MAX_TRACKS);

    struct tl_encoded packet;
    if (tl_encoded_parse(&tracks->bag, &packet, err) < 0) {
        track->is_refused = true;
        return -1;
    }
    const struct tl_track *other = tl_tracks_latest(tracks);
    if (other && !track->seen_ns)
        line_up(track, other, packet.timestamp_ns);
    return tl_track_add(track, &packet, err);
}
