#include <libavutil/common.h>

#include "mp4/recorder.h"

// An event may arrive this long after its frames, and still get its whole pre-roll.
#define LATEST_EVENT_NS (5 * TL_SECOND)
#define QUIET_NS (1500 * TL_MILLISECOND)

bool tl_track_is_quiet(const struct tl_track *track)
{
    return tl_now_ns() - track->seen_ns > QUIET_NS;
}

bool tl_recorder_is_full(const struct tl_recorder *recorder)
{
    size_t bytes = 0;
    TL_EACH_LANE(lane, recorder)
        bytes += lane->track->queue.bytes;
    return bytes > TL_MP4_QUEUE_LIMIT;
}

// In a continuous recording every sample was meant for a file.
static void drop_before(struct tl_recorder *recorder, struct tl_lane *lane, int64_t index)
{
    int64_t unsaved =
        tl_sample_queue_drop_before(&lane->track->queue, lane->format ? FFMIN(index, lane->cursor) : index);
    if (unsaved && recorder->is_continuous)
        tl_count_lost(recorder->ctx, (uint64_t)unsaved);
}

// The earliest time at which a file that is not yet open could start.
static int64_t earliest_wanted(const struct tl_recorder *recorder)
{
    int64_t slowest_ns = TL_FOR_EVER_NS, fastest_ns = -TL_FOR_EVER_NS;
    TL_EACH_LANE(lane, recorder) {
        if (lane->track->seen_ns)
            fastest_ns = FFMAX(fastest_ns, lane->track->dts_ns);
        if (lane->track->seen_ns && !tl_track_is_quiet(lane->track))
            slowest_ns = FFMIN(slowest_ns, lane->track->dts_ns);
    }
    int64_t wanted_ns = FFMIN(slowest_ns, fastest_ns) - recorder->pre_roll_ns - LATEST_EVENT_NS;
    for (int i = recorder->file ? 1 : 0; i < recorder->span_count; i++)
        wanted_ns = FFMIN(wanted_ns, recorder->spans[i].from_ns);
    return recorder->file ? FFMIN(wanted_ns, recorder->split_ns) : wanted_ns;
}

static void drop_unwanted(struct tl_recorder *recorder)
{
    int64_t wanted_ns = earliest_wanted(recorder), audio_ns = wanted_ns;
    TL_EACH_LANE(lane, recorder) {
        if (!lane->track->is_video)
            continue;
        int64_t index = tl_sample_queue_find_sync(&lane->track->queue, 0, wanted_ns);
        const struct tl_sample *sync = tl_sample_queue_at(&lane->track->queue, index);
        if (sync && lane->track->dts_ns >= wanted_ns)
            audio_ns = FFMIN(audio_ns, sync->pts_ns);
        drop_before(recorder, lane, index);
    }
    TL_EACH_LANE(lane, recorder)
        if (!lane->track->is_video)
            drop_before(recorder, lane, tl_sample_queue_find_sync(&lane->track->queue, 0, audio_ns));
}

// Drops the oldest GOP of the largest queue. False when the open file still needs it.
static bool evict(struct tl_recorder *recorder)
{
    struct tl_lane *largest = recorder->lanes;
    TL_EACH_LANE(lane, recorder)
        if (lane->track->queue.bytes > largest->track->queue.bytes)
            largest = lane;
    struct tl_sample_queue *queue = &largest->track->queue;
    int64_t first = queue->first;
    drop_before(recorder, largest, tl_sample_queue_find_sync(queue, first + 1, -TL_FOR_EVER_NS));

    if (!recorder->is_continuous && !recorder->warned_of_limit)
        tl_log(recorder->ctx, TL_WARN,
               "the pre-roll of %s does not fit in %zu MiB, so clips start later than asked. Lower pre_roll_seconds, "
               "the bitrate or the key frame interval",
               largest->track->source, TL_MP4_QUEUE_LIMIT >> 20);
    recorder->warned_of_limit = true;
    return queue->first > first;
}

void tl_recorder_trim(struct tl_recorder *recorder)
{
    drop_unwanted(recorder);
    while (tl_recorder_is_full(recorder) && evict(recorder))
        continue;
}

void tl_recorder_free(struct tl_recorder *recorder)
{
    TL_EACH_LANE(lane, recorder)
        drop_before(recorder, lane, lane->track->queue.end);
    tl_tracks_close(&recorder->tracks);
    tl_retention_stop(recorder->retention, TL_SECOND);
    recorder->lane_count = recorder->span_count = 0;
}
