#include <signal.h>

#include <libavutil/common.h>

#include "common/builtins.h"
#include "common/recording_path.h"
#include "ffmpeg/av_log.h"
#include "mp4/recorder.h"

#define TICK_NS (200 * TL_MILLISECOND)
#define BAGS_BETWEEN_TRIMS 32
// An event within NEAR_NS of our clock and over FAR_NS from the tracks was stamped by our clock.
#define NEAR_NS (5 * TL_SECOND)
#define FAR_NS (60 * TL_SECOND)

struct mp4_sink {
    struct tl_recorder recorder;
    struct tl_input *record;
    struct tl_bag bag;
    uint64_t bags;
    int64_t on_ns; // when the latest event began
    bool is_on, has_failed;
};

static int check(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)state;
    return tl_recording_path_check(tl_config_text(ctx, "path"), TL_RECORDING_MP4, false, err);
}

static int64_t config_ns(const struct tl_context *ctx, const char *name)
{
    return (int64_t)(tl_config_float(ctx, name) * (double)TL_SECOND);
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct mp4_sink *self = state;
    struct tl_recorder *recorder = &self->recorder;
    signal(SIGXFSZ, SIG_IGN); // so that a limit on file sizes is an error like any other
    recorder->ctx = ctx;
    recorder->pattern = tl_config_text(ctx, "path");
    recorder->pre_roll_ns = config_ns(ctx, "pre_roll_seconds");
    recorder->segment_ns = config_ns(ctx, "segment_seconds");
    recorder->clips = tl_output(ctx, "clips", err);
    self->record = tl_input(ctx, "record", err);
    if (!recorder->clips || !self->record || tl_tracks_open(&recorder->tracks, ctx, err) < 0)
        return -1;
    recorder->retention = tl_retention_start(ctx, recorder->pattern, config_ns(ctx, "keep_seconds"),
                                             tl_config_int(ctx, "keep_bytes"), err);
    if (!recorder->retention)
        return -1;
    if (tl_recording_path_check(recorder->pattern, TL_RECORDING_MP4, true, err) < 0) {
        tl_retention_stop(recorder->retention, 20 * TL_SECOND); // which may make room for the next try
        return -1;
    }
    tl_av_log_route(ctx);
    return 0;
}

static int start(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct mp4_sink *self = state;
    struct tl_recorder *recorder = &self->recorder;
    recorder->began_ns = tl_now_ns();
    recorder->is_continuous = !tl_input_is_linked(self->record);
    if (recorder->is_continuous)
        recorder->spans[recorder->span_count++] = (struct tl_mp4_span){-TL_FOR_EVER_NS, TL_FOR_EVER_NS};
    return 0;
}

// An event's stamp on the tracks' timeline. A detector passes their stamps on, but a button reads the clock. A stamp
// that is too far from the tracks means now.
static int64_t event_time(const struct tl_recorder *recorder, int64_t stamp_ns)
{
    const struct tl_track *track = tl_tracks_latest(&recorder->tracks);
    stamp_ns = av_clip64(stamp_ns, -TL_FOR_EVER_NS / 2, TL_FOR_EVER_NS / 2);
    if (!track)
        return stamp_ns;
    int64_t now = tl_now_ns(), position_ns = track->dts_ns + (now - track->seen_ns);
    int64_t limit_ns = FFABS(stamp_ns - now) < NEAR_NS ? FAR_NS : TL_MAX_GAP_NS;
    stamp_ns += track->shift_ns;
    return FFABS(stamp_ns - position_ns) > limit_ns ? position_ns : stamp_ns;
}

static int take_event(struct mp4_sink *self, struct tl_error *err)
{
    struct tl_recorder *recorder = &self->recorder;
    struct tl_value on;
    if (!tl_bag_get(&self->bag, "on", &on) || on.type != TL_BOOL)
        return tl_fail(err,
                       "a bag from %s has no `on` that is true or false; `record` takes {\"on\": True} and then "
                       "{\"on\": False}",
                       self->bag.source);
    if (on.boolean == self->is_on || recorder->is_continuous)
        return 0;

    self->is_on = on.boolean;
    int64_t time_ns = event_time(recorder, self->bag.timestamp_ns);
    if (self->is_on) {
        self->on_ns = time_ns;
        recorder->spans[recorder->span_count++] = (struct tl_mp4_span){time_ns - recorder->pre_roll_ns, TL_FOR_EVER_NS};
    } else {
        recorder->spans[recorder->span_count - 1].until_ns =
            tl_tracks_latest(&recorder->tracks) ? FFMAX(time_ns, self->on_ns + 1) : time_ns;
    }
    return 0;
}

static int read_events(struct mp4_sink *self, struct tl_error *err)
{
    int result = 0;
    while ((self->is_on || self->recorder.span_count < TL_MAX_SPANS) &&
           (result = tl_read(self->record, &self->bag, err)) > 0)
        if (take_event(self, err) < 0)
            return -1;
    return result < 0 ? -1 : 0;
}

// Moves the events that came before any packet onto the tracks' timeline.
static void note_first_sample(struct mp4_sink *self)
{
    struct tl_recorder *recorder = &self->recorder;
    recorder->began_ns = tl_now_ns();
    for (int i = 0; i < recorder->span_count && !recorder->is_continuous; i++) {
        struct tl_mp4_span *span = &recorder->spans[i];
        self->on_ns = event_time(recorder, span->from_ns + recorder->pre_roll_ns);
        span->from_ns = self->on_ns - recorder->pre_roll_ns;
        if (span->until_ns < TL_FOR_EVER_NS)
            span->until_ns = FFMAX(event_time(recorder, span->until_ns), self->on_ns + 1);
    }
}

static int read_packet(struct mp4_sink *self, struct tl_error *err)
{
    struct tl_recorder *recorder = &self->recorder;
    bool has_begun = tl_tracks_latest(&recorder->tracks);
    int result = tl_tracks_read(&recorder->tracks, err);
    for (; recorder->lane_count < recorder->tracks.count; recorder->lane_count++)
        recorder->lanes[recorder->lane_count].track = &recorder->tracks.items[recorder->lane_count];
    if (!has_begun && tl_tracks_latest(&recorder->tracks))
        note_first_sample(self);
    return result;
}

static void advance(struct tl_context *ctx, struct mp4_sink *self)
{
    struct tl_error failure;
    self->has_failed = tl_recorder_advance(&self->recorder, &failure) < 0;
    if (self->has_failed)
        tl_abort(ctx, &failure);
}

// A bad bag fails only this call, so the other tracks are still recorded.
static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct mp4_sink *self = state;
    if (self->has_failed)
        return 0;
    int result = read_events(self, err) < 0 ? -1 : read_packet(self, err);
    advance(ctx, self);
    if (++self->bags % BAGS_BETWEEN_TRIMS == 0 || tl_recorder_is_full(&self->recorder))
        tl_recorder_trim(&self->recorder);
    if (tl_recorder_is_waiting(&self->recorder))
        tl_call_at(ctx, tl_now_ns() + TICK_NS);
    return result;
}

static int stop(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)err;
    struct mp4_sink *self = state;
    self->recorder.is_ending = true;
    if (!self->has_failed)
        advance(ctx, self);
    return 0;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct mp4_sink *self = state;
    tl_recorder_free(&self->recorder);
    tl_bag_free(&self->bag);
    tl_av_log_route(NULL);
    return 0;
}

static const struct tl_port inputs[] = {
    TL_TRACKS_PORT,
    {.name = "record", .capacity = 256, .help = "If linked, a file from each `on` of true to the next of false"},
    {0},
};

static const struct tl_port outputs[] = {
    {.name = "clips", .help = "The `path`, `start_ns` and `end_ns` of each finished file"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "path",
     .type = TL_CONFIG_TEXT,
     .required = true,
     .help = "The file: absolute, under `~` or in the project. It may hold `strftime` fields"},
    {.name = "pre_roll_seconds",
     .type = TL_CONFIG_FLOAT,
     .fallback = "0",
     .max = 3600,
     .help = "A clip starts at least this long before its event, and up to one keyframe interval earlier"},
    {.name = "segment_seconds",
     .type = TL_CONFIG_FLOAT,
     .min = 0.1,
     .max = 86400,
     .help = "Starts a new file at the first keyframe after this long"},
    {.name = "keep_seconds",
     .type = TL_CONFIG_FLOAT,
     .min = 1,
     .max = 1e9,
     .help = "Deletes this sink's files this long after they end"},
    {.name = "keep_bytes",
     .type = TL_CONFIG_INT,
     .min = 1,
     .max = 1e15,
     .help = "Deletes this sink's oldest files while they take more than this"},
    {0},
};

static const struct tl_node_class tl_mp4_sink = {
    .name = "Mp4Sink",
    .help = "Records encoded video and audio to MP4 files that play even after a kill.",
    .inputs = inputs,
    .outputs = outputs,
    .config = config,
    .state_size = sizeof(struct mp4_sink),
    .check = check,
    .setup = setup,
    .start = start,
    .process = process,
    .stop = stop,
    .teardown = teardown,
};
TL_BUILTIN(tl_mp4_sink);
