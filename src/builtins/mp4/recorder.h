// mp4/ has Mp4Sink. mp4_sink.c reads events, and packets into the queues of tracks/. recorder.c writes the wanted time
// spans through file.c, trim.c trims the queues, and retention.c deletes old files.
//
// Files are written from the queues, so an event may come before or after its frames, and spans may overlap. A span
// takes more than one file when its tracks change, or it is longer than a segment.
#pragma once

#include "mp4/file.h"
#include "mp4/retention.h"

#define TL_MAX_SPANS 256
#define TL_MP4_QUEUE_LIMIT ((size_t)256 << 20)
// Beyond any packet's time, with room for arithmetic.
#define TL_FOR_EVER_NS (INT64_MAX / 2)

struct tl_mp4_span {
    int64_t from_ns, until_ns;
};

// A track, and its place in the files.
struct tl_lane {
    struct tl_track *track;
    int64_t floor;  // the span's next file takes no sample before this one
    bool continues; // the next file starts exactly at `floor`

    AVBufferRef *format; // NULL unless the track is in the open file
    int stream;
    int64_t first, cursor; // the file's first sample, and its next
    int64_t first_pts_ns;
};

// Starts zeroed, but for the fields up to `began_ns`.
struct tl_recorder {
    struct tl_context *ctx;
    struct tl_tracks tracks;
    struct tl_retention *retention;
    struct tl_output *clips;
    const char *pattern;
    int64_t pre_roll_ns;
    int64_t segment_ns; // 0 for no limit
    bool is_continuous;
    int64_t began_ns; // when the first sample came, and until then when the node started

    struct tl_lane lanes[TL_MAX_TRACKS];
    int lane_count;
    struct tl_mp4_span spans[TL_MAX_SPANS]; // the first is being written, or is next
    int span_count;

    struct tl_mp4_file *file;
    int64_t split_ns;  // where the open file gives way to another of the same span, or TL_FOR_EVER_NS
    bool ends_segment; // at `split_ns`, and then each video track goes on to its next sync point
    bool span_has_file;
    bool is_ending; // nothing more will come
    bool warned_of_limit;
};

#define TL_EACH_LANE(lane, recorder)                                                                                   \
    for (__typeof__ (&(recorder)->lanes[0])(lane) = (recorder)->lanes;                                                 \
         (lane) < (recorder)->lanes + (recorder)->lane_count; (lane)++)

// Writes what can be written. After a failure the open file is closed, and the recorder is only to be freed.
int tl_recorder_advance(struct tl_recorder *self, struct tl_error *err);

// Whether tl_recorder_advance must be called later even if no bag comes.
bool tl_recorder_is_waiting(const struct tl_recorder *self);

// Whether the track has sent nothing for so long that no one should wait for it.
bool tl_track_is_quiet(const struct tl_track *track);

bool tl_recorder_is_full(const struct tl_recorder *recorder);

// Frees the samples that no file can want any more, and then others until the rest fit.
void tl_recorder_trim(struct tl_recorder *recorder);

// With no file open.
void tl_recorder_free(struct tl_recorder *recorder);
