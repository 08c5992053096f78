// Video is placed at its timestamps. Players ignore those of audio and play its samples back to back, so clock drift
// would break A/V sync. So audio is laid back to back here too, and a packet is cut, or silence added, when it drifts.
#include "tracks/track.h"

#include <inttypes.h>

#include <libavutil/common.h>

#include "common/util.h"
#include "tracks/format.h"

#define MAX_TIME_NS (INT64_MAX / 4) // leaves room for shifts
#define MAX_STEP_BACK_NS TL_SECOND
#define FIRST_STEP_NS (TL_SECOND / 30)
#define MIN_STEP_NS (50 * TL_MICROSECOND)
#define NUDGE_NS TL_MILLISECOND
#define MAX_JITTER_NS (250 * TL_MILLISECOND)
#define ALLOWED_DRIFT_NS (15 * TL_MILLISECOND)

static const struct tl_track_format *format_of(const struct tl_track *track)
{
    return (const struct tl_track_format *)track->format->data;
}

static double seconds(int64_t ns)
{
    return (double)ns / (double)TL_SECOND;
}

static int append(struct tl_track *track, const uint8_t *data, size_t size, const struct tl_sample *times,
                  struct tl_error *err)
{
    struct tl_sample *sample = tl_sample_queue_add(&track->queue, track->format, data, size);
    if (!sample)
        return tl_fail(err, "out of memory");
    sample->pts_ns = times->pts_ns;
    sample->is_sync = times->is_sync;
    sample->dts_ns = track->dts_ns = times->dts_ns;
    sample->duration_ns = track->step_ns;
    sample->arrival_ns = track->seen_ns = tl_now_ns();
    return 0;
}

// The stamp on the track's own clock, which runs on through a jump of the sender's.
static int64_t undo_jumps(struct tl_track *track, int64_t stamp_ns)
{
    int64_t lead_ns = stamp_ns + track->shift_ns - (track->dts_ns + track->step_ns);
    bool went_back = lead_ns + track->step_ns < -MAX_STEP_BACK_NS;
    if (track->seen_ns && (went_back || lead_ns - (tl_now_ns() - track->seen_ns) > TL_MAX_GAP_NS)) {
        track->shift_ns -= lead_ns;
        if (tl_is_power_of_ten((uint64_t)++track->jumps))
            tl_log(track->ctx, TL_WARN,
                   "the timestamps of %s jumped by %.1f s; the jump is left out (%" PRId64 " so far)", track->source,
                   seconds(lead_ns), track->jumps);
    }
    return stamp_ns + track->shift_ns;
}

static bool ends_long_pause(const struct tl_track *track, int64_t time_ns)
{
    return track->seen_ns && time_ns - track->dts_ns > TL_MAX_GAP_NS;
}

// MP4 cannot hold a pause of over six hours. With a format of their own, the samples from here on go in a new file.
static int force_new_file(struct tl_track *track, struct tl_error *err)
{
    return av_buffer_make_writable(&track->format) < 0 ? tl_fail(err, "out of memory") : 0;
}

static void skip_frame(struct tl_track *track)
{
    track->skipped++;
    tl_count_lost(track->ctx, 1);
}

static int add_frame(struct tl_track *track, const struct tl_encoded *packet, struct tl_error *err)
{
    int64_t delay_ns = packet->timestamp_ns - packet->decode_timestamp_ns;
    if (delay_ns < 0 || delay_ns > TL_MAX_GAP_NS)
        delay_ns = 0;
    int64_t dts_ns = undo_jumps(track, packet->timestamp_ns - delay_ns), pts_ns = dts_ns + delay_ns;
    bool resumes = ends_long_pause(track, dts_ns);
    if (resumes && !packet->is_sync_point) {
        track->is_in_sync = false;
        skip_frame(track);
        return 0;
    }
    if (resumes && force_new_file(track, err) < 0)
        return -1;

    if (!track->seen_ns)
        track->step_ns = FIRST_STEP_NS;
    else if (dts_ns - track->dts_ns < MIN_STEP_NS)
        dts_ns = track->dts_ns + NUDGE_NS;
    else if (dts_ns - track->dts_ns <= TL_SECOND)
        track->step_ns = dts_ns - track->dts_ns;

    struct tl_sample *before = tl_sample_queue_at(&track->queue, track->queue.end - 1);
    if (before && !resumes)
        before->duration_ns = dts_ns - before->dts_ns;
    struct tl_sample times = {.pts_ns = FFMAX(pts_ns, dts_ns), .dts_ns = dts_ns, .is_sync = packet->is_sync_point};
    return append(track, packet->bitstream, packet->size, &times, err);
}

static int append_audio(struct tl_track *track, const uint8_t *data, size_t size, struct tl_error *err)
{
    int64_t at_ns = track->dts_ns + track->step_ns;
    track->step_ns = tl_track_format_duration_ns(format_of(track), data, size);
    return append(track, data, size, &(struct tl_sample){.pts_ns = at_ns, .dts_ns = at_ns, .is_sync = true}, err);
}

static int64_t allowed_drift_ns(int64_t packet_ns)
{
    return FFMAX(ALLOWED_DRIFT_NS, packet_ns * 3 / 4);
}

static int fill_with_silence(struct tl_track *track, struct tl_error *err)
{
    size_t size = 0;
    const uint8_t *silence = tl_track_format_silence(format_of(track), &size);
    int64_t allowed_ns = allowed_drift_ns(tl_track_format_duration_ns(format_of(track), silence, size));
    if (track->drift_ns > allowed_ns && tl_is_power_of_ten((uint64_t)++track->fills))
        tl_log(track->ctx, TL_INFO, "silence fills a gap of %.3f s in %s (%" PRId64 " so far)",
               seconds(track->drift_ns), track->source, track->fills);
    for (; track->drift_ns > allowed_ns; track->drift_ns -= track->step_ns)
        if (append_audio(track, silence, size, err) < 0)
            return -1;
    return 0;
}

static void cut_audio(struct tl_track *track, int64_t duration_ns)
{
    track->drift_ns += duration_ns;
    tl_count_lost(track->ctx, 1);
    if (tl_is_power_of_ten((uint64_t)++track->cuts))
        tl_log(track->ctx, TL_INFO,
               "%s sends more sound than its timestamps have room for; a packet is cut to keep it in sync (%" PRId64
               " so far)",
               track->source, track->cuts);
}

static int add_audio(struct tl_track *track, const struct tl_encoded *packet, bool follows_gap, struct tl_error *err)
{
    int64_t stamp_ns = undo_jumps(track, packet->timestamp_ns);
    int64_t lead_ns = stamp_ns - (track->dts_ns + track->step_ns);
    bool resumes = ends_long_pause(track, stamp_ns);
    if (resumes && force_new_file(track, err) < 0)
        return -1;
    if (!track->seen_ns || resumes || (track->is_live && lead_ns > TL_SECOND)) {
        track->dts_ns = stamp_ns - track->step_ns;
        track->drift_ns = 0;
    } else if (follows_gap || FFABS(lead_ns) > MAX_JITTER_NS) {
        track->drift_ns = lead_ns;
    } else {
        track->drift_ns += (lead_ns - track->drift_ns) / 16;
    }

    int64_t duration_ns = tl_track_format_duration_ns(format_of(track), packet->bitstream, packet->size);
    if (-track->drift_ns > allowed_drift_ns(duration_ns)) {
        cut_audio(track, duration_ns);
        return 0;
    }
    if (fill_with_silence(track, err) < 0)
        return -1;
    return append_audio(track, packet->bitstream, packet->size, err);
}

void tl_track_report(struct tl_track *track)
{
    if (track->skipped)
        tl_log(track->ctx, TL_WARN, "skipped %" PRId64 " frames of %s while waiting for a sync point", track->skipped,
               track->source);
    track->skipped = 0;
}

// Whether all of the frame's references have arrived.
static bool is_decodable(struct tl_track *track, const struct tl_encoded *packet)
{
    if (packet->is_sync_point) {
        track->joined_ns = track->is_in_sync ? INT64_MIN : packet->timestamp_ns;
        track->is_in_sync = true;
        tl_track_report(track);
    }
    // In an open GOP, frames shown before the sync point refer to the GOP before.
    bool is_leading = packet->timestamp_ns < track->joined_ns && packet->decode_timestamp_ns < packet->timestamp_ns;
    return track->is_in_sync && !is_leading;
}

static int add(struct tl_track *track, const struct tl_encoded *packet, struct tl_error *err)
{
    bool is_video = !tl_codec_is_audio(packet->codec), follows_gap = packet->sequence_index != track->next_sequence;
    if (FFABS(packet->timestamp_ns) > MAX_TIME_NS)
        return tl_fail(err, "its `timestamp_ns` is out of range");
    if (track->seen_ns && is_video != track->is_video)
        return tl_fail(err, "its link carries both video and sound; give each an output of its own");
    track->is_video = is_video;
    track->next_sequence = packet->sequence_index + 1;
    track->is_in_sync &= !follows_gap;
    if ((packet->is_sync_point || !is_video) && tl_track_format_update(&track->format, packet, err) < 0)
        return -1;
    if (!is_video)
        return add_audio(track, packet, follows_gap, err);
    if (is_decodable(track, packet))
        return add_frame(track, packet, err);
    skip_frame(track);
    return 0;
}

int tl_track_add(struct tl_track *track, const struct tl_encoded *packet, struct tl_error *err)
{
    track->is_refused = add(track, packet, err) < 0;
    if (!track->is_refused)
        return 0;
    track->is_in_sync = false;
    return tl_fail(err, "cannot use a bag from %s: %s", track->source, err->message);
}

void tl_track_free(struct tl_track *track)
{
    tl_sample_queue_free(&track->queue);
    av_buffer_unref(&track->format);
}
