#include "file/audio_reader.h"

#include <stdlib.h>

#include "ffmpeg/audio_track.h"
#include "ffmpeg/compat.h"
#include "ffmpeg/container.h"
#include "file/timeline.h"

#define MAX_ERRORS_IN_A_ROW 1000
// Audio that starts further than this from the video is on another clock.
#define MAX_LEAD_NS (3600 * TL_SECOND)
#define MAX_LEAD_IF_CLOCK_MAY_JUMP_NS (10 * TL_SECOND)
// Whole files fall this far short of their stated length, by their codec's padding.
#define LENGTH_TOLERANCE_NS (TL_SECOND / 2)

struct tl_audio_reader {
    AVFormatContext *container;
    AVStream *stream;
    AVPacket *packet;
    struct tl_audio_track *track;
    struct tl_timeline timeline;
    struct tl_damage damage;
    int64_t lead_ns;   // the first block's position
    int64_t played_ns; // the blocks' durations together
    int errors_in_a_row;
    bool flushing;
};

static int open_parts(struct tl_audio_reader *reader, const char *path, struct tl_error *err)
{
    if (!(reader->container = tl_container_open(path, err)) ||
        !(reader->stream = tl_container_audio(reader->container, err)) ||
        !(reader->track = tl_audio_track_open(reader->stream, err)))
        return -1;
    for (unsigned i = 0; i < reader->container->nb_streams; i++)
        if (reader->container->streams[i] != reader->stream)
            reader->container->streams[i]->discard = AVDISCARD_ALL;
    reader->timeline.may_jump = reader->container->iformat->flags & AVFMT_TS_DISCONT;
    reader->packet = av_packet_alloc();
    return reader->packet ? 0 : tl_fail(err, "out of memory");
}

struct tl_audio_reader *tl_audio_reader_open(const char *path, struct tl_error *err)
{
    struct tl_audio_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        tl_fail(err, "out of memory");
    else if (open_parts(reader, path, err) == 0)
        return reader;
    tl_audio_reader_close(reader);
    return NULL;
}

void tl_audio_reader_close(struct tl_audio_reader *reader)
{
    if (!reader)
        return;
    av_packet_free(&reader->packet);
    tl_audio_track_close(reader->track);
    tl_container_close(reader->container);
    free(reader);
}

static void feed_track(struct tl_audio_reader *reader)
{
    int status = av_read_frame(reader->container, reader->packet);
    if (status >= 0) {
        reader->errors_in_a_row = 0;
        if (reader->packet->stream_index == reader->stream->index) {
            reader->damage.in_container |= (reader->packet->flags & AV_PKT_FLAG_CORRUPT) != 0;
            tl_audio_track_feed(reader->track, reader->packet);
        }
        av_packet_unref(reader->packet);
        return;
    }
    reader->damage.in_container |= status != AVERROR_EOF && status != AVERROR(EAGAIN);
    reader->flushing = status == AVERROR_EOF || ++reader->errors_in_a_row >= MAX_ERRORS_IN_A_ROW;
    if (reader->flushing)
        tl_audio_track_feed(reader->track, NULL);
}

static void place(struct tl_audio_reader *reader, int64_t origin_ns, struct tl_audio *audio)
{
    if (reader->damage.frames++ == 0 && origin_ns != TL_NO_TIME) {
        int64_t lead_ns = audio->timestamp_ns - origin_ns;
        int64_t longest_ns = reader->timeline.may_jump ? MAX_LEAD_IF_CLOCK_MAY_JUMP_NS : MAX_LEAD_NS;
        reader->lead_ns = llabs(lead_ns) <= longest_ns ? lead_ns : 0;
    }
    int64_t duration_ns = FFMAX(tl_audio_duration_ns(audio), 1);
    audio->timestamp_ns = reader->lead_ns + tl_timeline_place(&reader->timeline, audio->timestamp_ns, duration_ns);
    reader->played_ns += duration_ns;
}

// 0 when the file does not say.
static int64_t stated_length_ns(const struct tl_audio_reader *reader)
{
    const AVFormatContext *container = reader->container;
    if (container->duration_estimation_method != AVFMT_DURATION_FROM_STREAM || reader->timeline.jumped)
        return 0;
    if (reader->stream->duration > 0)
        return av_rescale_q(reader->stream->duration, reader->stream->time_base, TL_NANOSECONDS);
    if (container->nb_streams > 1 || container->duration <= 0)
        return 0;
    return av_rescale_q(container->duration - FFMAX(container->start_time, 0), AV_TIME_BASE_Q, TL_NANOSECONDS);
}

// Adds the blocks that a truncated file lacks.
static void count_missing(struct tl_audio_reader *reader)
{
    int64_t missing_ns = av_sat_sub64(stated_length_ns(reader), reader->timeline.end_ns);
    if (missing_ns > LENGTH_TOLERANCE_NS && reader->played_ns > 0)
        reader->damage.lost +=
            av_clip64(av_rescale(missing_ns, reader->damage.frames, reader->played_ns), 1, INT32_MAX);
}

enum tl_step tl_audio_reader_step(struct tl_audio_reader *reader, int64_t origin_ns, struct tl_audio *audio)
{
    bool found = tl_audio_track_next(reader->track, audio);
    reader->damage.lost += (int64_t)tl_audio_track_take_lost(reader->track);
    if (found) {
        place(reader, origin_ns, audio);
        return TL_STEP_FOUND;
    }
    if (reader->flushing) {
        count_missing(reader);
        return TL_STEP_END;
    }
    feed_track(reader);
    return TL_STEP_AGAIN;
}

const struct tl_damage *tl_audio_reader_damage(const struct tl_audio_reader *reader)
{
    return &reader->damage;
}
