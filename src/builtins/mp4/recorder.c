#include "mp4/recorder.h"

#include <string.h>

#include <libavutil/common.h>

#include "common/util.h"

// How long the first file waits for a link that has sent nothing. Encoders are slow to give their first frame.
#define AUDIO_TIMEOUT_NS (1500 * TL_MILLISECOND)
#define VIDEO_TIMEOUT_NS (5 * TL_SECOND)
// A frame waits this long for the next, which tells how long it lasts.
#define MAX_HOLD_NS (500 * TL_MILLISECOND)
#define MAX_PENDING_NS TL_SECOND
// A sync point that is this early still ends a segment, or jitter would make every other one a group longer.
#define SEGMENT_SLACK_NS (80 * TL_MILLISECOND)
// Packets that ended this long before a span are no part of it.
#define STALE_NS (10 * TL_SECOND)

static bool must_not_wait(const struct tl_recorder *self)
{
    return self->is_ending || tl_recorder_is_full(self);
}

// While bags are queued, as after a slow write, a link may only seem silent.
static bool is_drained(const struct tl_recorder *self)
{
    return tl_input_queued(self->tracks.input) == 0;
}

// Whether the track will send nothing more from before that time.
static bool has_reached(const struct tl_recorder *self, const struct tl_track *track, int64_t time_ns)
{
    int64_t ahead_ns = time_ns - tl_now_ns();
    bool is_coming = ahead_ns > 0 && ahead_ns < STALE_NS;
    return track->dts_ns >= time_ns || self->is_ending || (tl_track_is_quiet(track) && !is_coming && is_drained(self));
}

// The sample with which the track would enter a file that starts then, or the queue's end.
static int64_t find_entry(const struct tl_lane *lane, int64_t from_ns, int64_t until_ns)
{
    const struct tl_sample_queue *queue = &lane->track->queue;
    int64_t index = tl_sample_queue_find_sync(queue, lane->floor, from_ns);
    if (index == queue->end)
        return index;
    int64_t next = tl_sample_queue_find_sync(queue, index + 1, -TL_FOR_EVER_NS);
    const struct tl_sample *last = tl_sample_queue_at(queue, next - 1);
    if (lane->track->is_video ? last->pts_ns < from_ns - STALE_NS : last->pts_ns + last->duration_ns <= from_ns)
        index = next;
    return index < queue->end && tl_sample_queue_at(queue, index)->pts_ns < until_ns ? index : queue->end;
}

static bool can_open(const struct tl_recorder *self)
{
    bool has_video = false, lacks_video = false, is_any_there = false, is_any_behind = false;
    TL_EACH_LANE(lane, self) {
        // Audio that was ahead of the video is all in the last file, and its next packet is yet to come.
        bool awaits_next = lane->continues && lane->floor == lane->track->queue.end && !tl_track_is_quiet(lane->track);
        bool is_there = !awaits_next && has_reached(self, lane->track, self->spans[0].from_ns);
        is_any_there |= lane->track->seen_ns && is_there;
        is_any_behind |= lane->track->seen_ns && !is_there;
        has_video |= lane->track->is_video && lane->track->seen_ns;
        lacks_video |= lane->track->is_video && !lane->track->seen_ns;
    }
    if (is_any_behind)
        return is_any_there && must_not_wait(self);
    int64_t timeout_ns = has_video && !lacks_video ? AUDIO_TIMEOUT_NS : VIDEO_TIMEOUT_NS;
    return !tl_tracks_missing(&self->tracks) || must_not_wait(self) ||
           (tl_now_ns() - self->began_ns > timeout_ns && is_drained(self));
}

// Sets each lane's `first` and `stream`, and returns how many streams there are. Audio goes back as far as video must.
static int choose_streams(struct tl_recorder *self, struct tl_mp4_stream *streams)
{
    struct tl_mp4_span span = self->spans[0];
    int64_t audio_ns = span.from_ns;
    TL_EACH_LANE(lane, self) {
        lane->first = find_entry(lane, span.from_ns, span.until_ns);
        const struct tl_sample *first = tl_sample_queue_at(&lane->track->queue, lane->first);
        if (first && lane->track->is_video)
            audio_ns = FFMIN(audio_ns, first->pts_ns);
    }
    int count = 0;
    TL_EACH_LANE(lane, self) {
        if (!lane->track->is_video)
            lane->first = find_entry(lane, lane->continues ? -TL_FOR_EVER_NS : audio_ns, span.until_ns);
        lane->stream = lane->first < lane->track->queue.end ? 0 : -1;
        count += lane->stream == 0;
    }
    TL_EACH_LANE(lane, self) {
        if (lane->stream < 0)
            continue;
        TL_EACH_LANE(other, self)
            lane->stream += other->stream >= 0 && tl_track_comes_before(other->track, lane->track);
        streams[lane->stream].name = lane->track->source;
        streams[lane->stream].first = tl_sample_queue_at(&lane->track->queue, lane->first);
    }
    return count;
}

// Opens none when no track has anything for the span.
static int open_file(struct tl_recorder *self, struct tl_error *err)
{
    struct tl_mp4_stream streams[TL_MAX_TRACKS];
    int count = choose_streams(self, streams);
    if (count == 0)
        return 0;
    self->file = tl_mp4_file_open(self->pattern, self->retention, streams, count, err);
    if (!self->file)
        return -1;
    self->split_ns = TL_FOR_EVER_NS;
    self->ends_segment = false;
    self->span_has_file = true;
    TL_EACH_LANE(lane, self) {
        if (lane->stream < 0)
            continue;
        lane->cursor = lane->first;
        lane->first_pts_ns = streams[lane->stream].first->pts_ns;
        lane->format = av_buffer_ref(streams[lane->stream].first->format);
    }
    size_t links = tl_input_link_count(self->tracks.input);
    if ((size_t)count < links)
        tl_log(self->ctx, TL_WARN,
               "recording %s with %d of %zu tracks, as the other links have sent nothing to start from. A new file "
               "begins when they do",
               tl_mp4_file_path(self->file), count, links);
    else
        tl_log(self->ctx, TL_INFO, "recording %s", tl_mp4_file_path(self->file));
    return 0;
}

static void announce(struct tl_recorder *self, const struct tl_mp4_summary *summary)
{
    struct tl_bag bag = {0};
    tl_pack_map(&bag, 3);
    tl_put_text(&bag, "path", summary->path);
    tl_put_int(&bag, "start_ns", summary->start_ns);
    tl_put_int(&bag, "end_ns", summary->end_ns);
    tl_write(self->clips, &bag, summary->end_ns);
    tl_bag_free(&bag);
    tl_log(self->ctx, TL_INFO, "saved %s (%.1f s)", summary->path,
           (double)(summary->end_ns - summary->start_ns) / (double)TL_SECOND);
}

static int close_file(struct tl_recorder *self, struct tl_error *err)
{
    struct tl_mp4_summary summary;
    char path[PATH_MAX];
    memcpy(path, tl_mp4_file_path(self->file), sizeof path);
    int result = tl_mp4_file_close(self->file, &summary, err);
    if (summary.was_deleted)
        tl_log(self->ctx, TL_WARN, "%s was deleted while it was being written, and %.1f s are lost with it", path,
               (double)(summary.end_ns - summary.start_ns) / (double)TL_SECOND);
    self->file = NULL;
    tl_retention_note_open(self->retention, "");
    tl_count_lost(self->ctx, (uint64_t)summary.lost);
    if (*summary.path)
        announce(self, &summary);
    TL_EACH_LANE(lane, self) {
        // A track that can go on from where it is repeats nothing.
        const struct tl_sample *next = tl_sample_queue_at(&lane->track->queue, lane->cursor);
        lane->continues = lane->format && (!lane->track->is_video || (next && next->is_sync));
        if (lane->continues || (lane->format && self->ends_segment))
            lane->floor = lane->cursor;
        av_buffer_unref(&lane->format);
    }
    return result;
}

static int64_t file_end_ns(const struct tl_recorder *self)
{
    return FFMIN(self->split_ns, self->spans[0].until_ns);
}

static void split_at(struct tl_recorder *self, const struct tl_lane *lane, int64_t time_ns, const char *reason)
{
    time_ns = FFMAX(time_ns, self->spans[0].from_ns);
    if (time_ns >= file_end_ns(self))
        return;
    self->split_ns = time_ns;
    self->ends_segment = false;
    tl_log(self->ctx, TL_INFO, "%s %s, so a new file begins", lane->track->source, reason);
}

// Whether it has been away for so long that segments go on without it.
static bool is_absent(const struct tl_recorder *self, const struct tl_track *track)
{
    return tl_tracks_latest(&self->tracks)->dts_ns - track->dts_ns > STALE_NS ||
           (tl_now_ns() - track->seen_ns > STALE_NS && is_drained(self));
}

// The file's first track that is still there says where its segment ends.
static bool leads(const struct tl_recorder *self, const struct tl_lane *lane)
{
    TL_EACH_LANE(other, self)
        if (other->format && other->stream < lane->stream && !is_absent(self, other->track))
            return false;
    return true;
}

static bool ends_segment(const struct tl_recorder *self, const struct tl_lane *lane, const struct tl_sample *sample)
{
    int64_t slack_ns = lane->track->is_video ? FFMIN(SEGMENT_SLACK_NS, self->segment_ns / 10) : 0;
    return self->segment_ns && sample->is_sync && lane->cursor > lane->first && sample->dts_ns < file_end_ns(self) &&
           self->split_ns == TL_FOR_EVER_NS && sample->pts_ns - lane->first_pts_ns >= self->segment_ns - slack_ns &&
           leads(self, lane);
}

static bool runs_to_sync_point(const struct tl_recorder *self, const struct tl_lane *lane)
{
    return self->ends_segment && lane->track->is_video && self->split_ns < self->spans[0].until_ns;
}

// The lane's next sample, if it belongs in the open file.
static struct tl_sample *next_sample(struct tl_recorder *self, const struct tl_lane *lane)
{
    struct tl_sample *sample = lane->format ? tl_sample_queue_at(&lane->track->queue, lane->cursor) : NULL;
    if (sample && sample->format->data != lane->format->data) {
        split_at(self, lane, sample->pts_ns, "changed its size or format, or paused for over an hour");
        return NULL;
    }
    if (!sample)
        return NULL;
    if (ends_segment(self, lane, sample)) {
        self->split_ns = sample->dts_ns;
        self->ends_segment = true;
    }
    int64_t end_ns = runs_to_sync_point(self, lane) && !sample->is_sync ? self->spans[0].until_ns : file_end_ns(self);
    return sample->dts_ns < end_ns || lane->cursor == lane->first ? sample : NULL;
}

static bool is_held(const struct tl_lane *lane, const struct tl_sample *sample)
{
    return lane->track->is_video && lane->cursor > lane->first && lane->cursor + 1 == lane->track->queue.end &&
           tl_now_ns() - sample->arrival_ns < MAX_HOLD_NS;
}

// The lane whose sample is the next to be written, or NULL.
static struct tl_lane *next_lane(struct tl_recorder *self, bool may_hold)
{
    struct tl_lane *earliest = NULL;
    int64_t earliest_ns = INT64_MAX;
    TL_EACH_LANE(lane, self) {
        const struct tl_sample *sample = next_sample(self, lane);
        if (!sample || (may_hold && is_held(lane, sample)))
            continue;
        int64_t order_ns = sample->pts_ns < tl_mp4_file_start_ns(self->file) ? INT64_MIN : sample->dts_ns;
        if (order_ns < earliest_ns) {
            earliest = lane;
            earliest_ns = order_ns;
        }
    }
    return earliest;
}

static int write_samples(struct tl_recorder *self, bool may_hold, struct tl_error *err)
{
    for (struct tl_lane *lane; (lane = next_lane(self, may_hold)); lane->cursor++) {
        struct tl_sample *sample = tl_sample_queue_at(&lane->track->queue, lane->cursor);
        if (sample->pts_ns < lane->first_pts_ns && sample->dts_ns < sample->pts_ns)
            continue; // it refers to the group before the file's first
        if (tl_mp4_file_write(self->file, lane->stream, sample, err) < 0)
            return -1;
        sample->is_saved = true;
    }
    return 0;
}

static void notice_late_tracks(struct tl_recorder *self)
{
    TL_EACH_LANE(lane, self) {
        int64_t entry = lane->format ? -1 : find_entry(lane, self->spans[0].from_ns, file_end_ns(self));
        const struct tl_sample *first = tl_sample_queue_at(&lane->track->queue, entry);
        if (first)
            split_at(self, lane, first->pts_ns, "has started");
    }
}

// The next file starts at the sync point before the last sample written.
static void notice_deletion(struct tl_recorder *self)
{
    TL_EACH_LANE(lane, self)
        if (lane->format && self->split_ns == TL_FOR_EVER_NS && tl_mp4_file_is_deleted(self->file))
            split_at(self, lane, lane->track->dts_ns, "has lost its file");
}

static bool is_file_complete(struct tl_recorder *self)
{
    int64_t end_ns = file_end_ns(self);
    if (end_ns == TL_FOR_EVER_NS)
        return self->is_ending;
    bool is_any_past = false, are_all_past = true;
    TL_EACH_LANE(lane, self) {
        bool is_past = lane->format && lane->cursor < lane->track->queue.end && !next_sample(self, lane);
        is_any_past |= is_past;
        are_all_past &= !lane->format || is_past ||
                        (runs_to_sync_point(self, lane) ? self->is_ending || is_absent(self, lane->track)
                                                        : has_reached(self, lane->track, end_ns));
    }
    return are_all_past || (is_any_past && must_not_wait(self));
}

static void end_span(struct tl_recorder *self)
{
    if (!self->span_has_file)
        tl_log(self->ctx, TL_WARN, "%s: no track sent anything to start from. Look at the nodes before this one",
               self->is_continuous ? "nothing was recorded" : "an event has no clip");
    self->span_has_file = false;
    memmove(self->spans, self->spans + 1, (size_t)--self->span_count * sizeof *self->spans);
    TL_EACH_LANE(lane, self) {
        lane->floor = 0;
        lane->continues = false;
    }
}

// Returns 1 when the file has been completed.
static int advance_file(struct tl_recorder *self, struct tl_error *err)
{
    notice_late_tracks(self);
    notice_deletion(self);
    int result = write_samples(self, true, err);
    if (result == 0 && !is_file_complete(self)) {
        bool is_due = tl_mp4_file_pending_since(self->file) <= tl_now_ns() - MAX_PENDING_NS;
        if (!is_due || tl_mp4_file_flush(self->file, err) == 0)
            return 0;
    } else if (result == 0) {
        write_samples(self, false, err);
    }
    if (close_file(self, err) < 0) // which repeats any failure above
        return -1;
    if (self->split_ns < self->spans[0].until_ns)
        self->spans[0].from_ns = self->split_ns;
    else
        end_span(self);
    return 1;
}

static bool has_span_passed(const struct tl_recorder *self)
{
    bool has_passed = self->spans[0].until_ns < TL_FOR_EVER_NS;
    TL_EACH_LANE(lane, self)
        has_passed &= !lane->track->seen_ns || has_reached(self, lane->track, self->spans[0].until_ns);
    return has_passed || self->is_ending;
}

int tl_recorder_advance(struct tl_recorder *self, struct tl_error *err)
{
    while (self->span_count && (self->file || self->is_ending || can_open(self))) {
        if (!self->file && open_file(self, err) < 0)
            return -1;
        int result = self->file ? advance_file(self, err) : 0;
        if (result < 0 || (result == 0 && (self->file || !has_span_passed(self))))
            return result;
        if (result == 0)
            end_span(self);
    }
    return 0;
}

bool tl_recorder_is_waiting(const struct tl_recorder *self)
{
    if (!self->span_count)
        return false;
    bool is_waiting = self->spans[0].until_ns < TL_FOR_EVER_NS;
    TL_EACH_LANE(lane, self)
        is_waiting |= lane->track->seen_ns && tl_now_ns() - lane->track->seen_ns < STALE_NS;
    return is_waiting;
}
