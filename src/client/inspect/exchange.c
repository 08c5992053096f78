// `exchange`: frames as files. A frame is held the moment that its bag is seen, and encoded later.
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/inspect/frame_writer.h"
#include "client/inspect/probe.h"
#include "client/inspect/summary.h"
#include "client/inspect/wav.h"
#include "wire/bag.h"

#define QUIET_SECONDS 5
#define FOUND_SOUND 1
#define FOUND_ARRAYS 2
#define COLLECT_EVERY_NS (10 * TL_MILLISECOND)

struct sampling {
    struct tl_probe *probe;
    struct tl_frame_writer *writer;
    const char *field;
    uint64_t count, every;

    uint64_t seen, taken;
    uint64_t due; // which bag is wanted next, among those seen or missed
    uint64_t too_late, no_room;
};

static bool bag_has(const struct sampling *sampling, const char *key)
{
    return tl_bag_get(&sampling->probe->bag, key, &(struct tl_value){0});
}

static bool is_audio(const struct sampling *sampling)
{
    return bag_has(sampling, "samples") && !bag_has(sampling, sampling->field) &&
           !tl_call_was_given(sampling->probe->call, "field");
}

// For a caller that takes no files, and so gets a summary.
static bool has_only_arrays(const struct sampling *sampling)
{
    struct tl_probe *probe = sampling->probe;
    struct tl_value value = {0};
    bool may_be = probe->call->caller->take_frame &&
                  (!tl_bag_get(&probe->bag, sampling->field, &value) || value.type == TL_EXTENSION);
    json_auto_t *summary = may_be ? tl_bag_summary(&probe->bag, &probe->holder) : NULL;
    return summary;
}

static int summarise(struct tl_call *call, struct tl_probe *probe, uint64_t count, struct tl_error *err)
{
    json_auto_t *summaries = json_array();
    int status = 1;
    while (status > 0) {
        json_t *summary = tl_bag_summary(&probe->bag, &probe->holder);
        if (json_object_set_new(summary, "timestamp_ns", json_integer(probe->bag.timestamp_ns)) < 0 ||
            json_array_append_new(summaries, summary) < 0)
            return tl_fail(err, "a bag on %s has no frame, array or valid audio. See it with %s", probe->channel,
                           TL_NEXT_STEP(call->caller, "tap", {"channel", probe->channel}));
        status = --count ? tl_probe_next(probe, SIZE_MAX, tl_now_ns() + QUIET_SECONDS * TL_SECOND, err) : 0;
    }
    return status < 0 ? status : tl_call_answer(call, json_pack("{sO}", "summaries", summaries), err);
}

static int refuse_missing_field(const struct sampling *sampling, struct tl_error *err)
{
    if (bag_has(sampling, "bitstream"))
        return tl_fail(
            err,
            "%s is encoded: its bags have a bitstream and no %.200s. Name the output that feeds its encoder, "
            "or a decoder's; an Mp4Sink records it as it is",
            sampling->probe->channel, sampling->field);
    json_auto_t *bag = tl_bag_to_json(&sampling->probe->bag);
    struct tl_choices keys = {.typed = sampling->field};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(bag, key, value)
        tl_choices_add(&keys, key);
    return tl_fail(err, "a bag on %s has no key %.200s. Its keys: %s. If one holds a surface ID, name it with %s",
                   sampling->probe->channel, sampling->field, tl_choices_text(&keys),
                   TL_FLAG(sampling->probe->call->caller, "field"));
}

// Moves to the value of `path`, in which a dot leads into a map, unless a key has that dot itself.
static bool descend(struct tl_cursor *cursor, const char *path)
{
    while (!tl_unpack_find(cursor, path)) {
        const char *dot = strchr(path, '.');
        TL_AUTO_FREE char *key = dot ? strndup(path, (size_t)(dot - path)) : NULL;
        if (!key || !tl_unpack_find(cursor, key))
            return false;
        path = dot + 1;
    }
    return true;
}

static int find_surface(const struct sampling *sampling, struct tl_surface_id *id, struct tl_error *err)
{
    struct tl_cursor cursor = tl_bag_cursor(&sampling->probe->bag);
    if (!descend(&cursor, sampling->field))
        return refuse_missing_field(sampling, err);
    descend(&cursor, "surface_id"); // a video bag inside another stands for its frame
    struct tl_value value = {0};
    if (tl_unpack(&cursor, &value) && value.type == TL_EXTENSION)
        return tl_fail(err, "the key %.200s of a bag on %s is an array, not an image. Only a node can read it",
                       sampling->field, sampling->probe->channel);
    if (value.type != TL_TEXT || !tl_surface_id_parse(value.data, value.size, id))
        return tl_fail(err, "the key %.200s of a bag on %s holds no surface ID: name another with %s", sampling->field,
                       sampling->probe->channel, TL_FLAG(sampling->probe->call->caller, "field"));
    return 0;
}

static bool was_valid_when_sent(const struct tl_ring_bag *about, tl_surface surface)
{
    for (size_t i = 0; i < about->frame_count; i++)
        if (about->frames[i] == surface)
            return true;
    return false;
}

static int take_frame(struct sampling *sampling, struct tl_error *err)
{
    struct tl_probe *probe = sampling->probe;
    struct tl_surface_id id = {0};
    if (find_surface(sampling, &id, err) < 0)
        return -1;
    struct tl_frame *frame = tl_holder_hold_id(&probe->holder, id, err);
    if (!frame && !was_valid_when_sent(&probe->about, tl_pool_surface(&probe->pool, id)))
        return tl_fail(err, "a bag on %s names a frame that its sender did not have: %s", probe->channel, err->message);
    if (!frame) {
        sampling->too_late += sampling->taken > 0;
        return 0;
    }
    if (!tl_holder_has_room(&probe->holder, 0, 0) || tl_frame_writer_pending(sampling->writer) == TL_HOLD_MAX_FRAMES) {
        tl_holder_release(frame);
        sampling->no_room++;
        return 0;
    }
    sampling->taken++;
    return tl_frame_writer_add(sampling->writer, frame, err);
}

// The steps are counted from the first frame taken, and keep their rhythm through any that are missed.
static int consider_bag(struct sampling *sampling, struct tl_error *err)
{
    if (!sampling->seen && is_audio(sampling))
        return FOUND_SOUND;
    if (!sampling->seen && has_only_arrays(sampling))
        return FOUND_ARRAYS;
    uint64_t place = sampling->seen++ + sampling->probe->missed;
    if (!sampling->taken)
        sampling->due = place;
    if (place > sampling->due) {
        uint64_t passed = (place - sampling->due + sampling->every - 1) / sampling->every;
        sampling->too_late += passed;
        sampling->due += passed * sampling->every;
    }
    if (place != sampling->due)
        return 0;
    sampling->due += sampling->every;
    return take_frame(sampling, err);
}

// Returns 0 also when the output fell quiet, and FOUND_SOUND or FOUND_ARRAYS when its first bag is that.
static int sample(struct sampling *sampling, struct tl_error *err)
{
    int status = 0;
    while (status == 0 && sampling->taken < sampling->count) {
        int64_t give_up_ns = sampling->probe->last_bag_ns + QUIET_SECONDS * TL_SECOND;
        int64_t now = tl_now_ns();
        status = tl_probe_next(sampling->probe, SIZE_MAX, TL_MIN(give_up_ns, now + COLLECT_EVERY_NS), err);
        if (status == 0 && now >= give_up_ns)
            break;
        if (status > 0)
            status = consider_bag(sampling, err);
        if (status == 0)
            status = tl_frame_writer_collect(sampling->writer, err);
    }
    return status;
}

static void report_misses(const struct tl_call *call, const struct sampling *sampling)
{
    if (sampling->too_late)
        tl_call_note(call, "missed %ju frames that were gone before they could be held; later ones took their place",
                     (uintmax_t)sampling->too_late);
    if (sampling->no_room)
        tl_call_note(call, "missed %ju frames while 256 frames or 1 GiB waited to be saved; a larger %s avoids that",
                     (uintmax_t)sampling->no_room, TL_FLAG(call->caller, "every"));
}

static int save_from_channel(struct tl_call *call, struct tl_probe *probe, struct tl_error *err)
{
    int status = tl_probe_open(probe, err);
    if (status < 0)
        return status;
    probe->outlasts_reloads = true;
    char stem[TL_ADDRESS_SIZE];
    snprintf(stem, sizeof stem, "%s-%s-%s", probe->address.stream, probe->address.node, probe->address.port);
    struct sampling sampling = {.probe = probe,
                                .writer = tl_frame_writer_open(call, tl_call_text(call, "out"), stem, err),
                                .field = tl_call_text(call, "field"),
                                .count = (uint64_t)tl_json_get_int(call->arguments, "count", 1),
                                .every = (uint64_t)tl_json_get_int(call->arguments, "every", 1)};
    if (!sampling.writer)
        return -1;

    status = sample(&sampling, err);
    if (status > 0) {
        tl_frame_writer_close(sampling.writer);
        if (call->caller->take_frame)
            return summarise(call, probe, sampling.count, err);
        return tl_wav_save(probe, stem, sampling.count, QUIET_SECONDS * TL_SECOND, err);
    }
    // Whatever ended the sampling, the frames that it took are saved.
    int saving = tl_frame_writer_finish(sampling.writer, status < 0 ? NULL : err);
    tl_frame_writer_close(sampling.writer);
    report_misses(call, &sampling);
    if (status < 0 || saving < 0)
        return status < 0 ? status : saving;
    if (sampling.taken < sampling.count)
        return tl_fail(err, "%s sent nothing for %d s, so only %ju of %ju frames were %s. See %s", probe->channel,
                       QUIET_SECONDS, (uintmax_t)sampling.taken, (uintmax_t)sampling.count,
                       call->caller->take_frame ? "taken" : "saved",
                       TL_NEXT_STEP(call->caller, "graph", {"stream", probe->address.stream}));
    return 0;
}

#define SURFACE_ID(call) tl_word_option((call)->caller, tl_exchange_operation.usage.options).text

static int save_by_id(struct tl_call *call, struct tl_probe *probe, const char *id, struct tl_error *err)
{
    struct tl_surface_id parsed;
    if (!tl_surface_id_parse(id, strlen(id), &parsed)) {
        tl_fail(err,
                "%s takes an ID such as '7#4815162342108151623', not \"%.200s\". An output's address goes "
                "after %s",
                SURFACE_ID(call), id, TL_FLAG(call->caller, "channel"));
        return TL_BAD_ARGUMENTS;
    }
    int status = tl_probe_open_pool(probe, err);
    if (status == TL_NO_RUNTIME)
        tl_fail(err, "frame %s is unknown: %s", id, err->message);
    if (status < 0)
        return status;
    struct tl_frame *frame = tl_holder_hold_id(&probe->holder, parsed, err);
    if (!frame)
        return tl_fail(err, "%s. Take a fresh ID from %s, or use %s", err->message,
                       TL_NEXT_STEP(call->caller, "tap", {0}), TL_FLAG(call->caller, "channel"));

    char stem[64];
    snprintf(stem, sizeof stem, "frame-%u-%ju", parsed.slot, (uintmax_t)parsed.code);
    struct tl_frame_writer *writer = tl_frame_writer_open(call, tl_call_text(call, "out"), stem, err);
    status = writer && tl_frame_writer_add(writer, frame, err) == 0 ? tl_frame_writer_finish(writer, err) : -1;
    tl_frame_writer_close(writer);
    return status;
}

static int exchange(struct tl_call *call, struct tl_error *err)
{
    static const char *const for_channels[] = {"stream", "count", "every", "field", "attach"};
    const char *id = tl_call_text(call, "surface_id");
    if (!id == !tl_call_text(call, "channel"))
        return tl_call_misused(err, "give either a %s or %s", SURFACE_ID(call), TL_FLAG(call->caller, "channel"));
    for (size_t i = 0; id && i < TL_LENGTH(for_channels); i++) {
        if (tl_call_was_given(call, for_channels[i])) {
            return tl_call_misused(err, "%s goes with %s: a %s is one frame", TL_FLAG(call->caller, for_channels[i]),
                                   TL_FLAG(call->caller, "channel"), SURFACE_ID(call));
        }
    }
    TL_AUTO_PROBE struct tl_probe probe = tl_probe_for(call);
    return id ? save_by_id(call, &probe, id, err) : save_from_channel(call, &probe, err);
}

static const struct tl_option options[] = {
    {.name = "surface_id",
     .type = TL_OPTION_TEXT,
     .value_name = "SURFACE_ID",
     .positional = true,
     .help = "One frame's ID, from a bag that was tapped in the last 60 s"},
    {.name = "out",
     .type = TL_OPTION_PATH,
     .value_name = "DIR",
     .required = true,
     .help = "The folder for the files, which is made if need be"},
    {.name = "channel",
     .type = TL_OPTION_TEXT,
     .value_name = "CHANNEL",
     .help = "Take frames from this output: `<stream>/<node>/<port>`"},
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .help = "The stream, for a channel written as `<node>/<port>`"},
    {.name = "count",
     .type = TL_OPTION_COUNT,
     .value_name = "N",
     .fallback = "1",
     .min = 1,
     .max = TL_MAX_COUNT,
     .help = "Save this many frames, or blocks of audio"},
    {.name = "every",
     .type = TL_OPTION_COUNT,
     .value_name = "N",
     .fallback = "1",
     .min = 1,
     .max = TL_MAX_COUNT,
     .help = "Take the first bag, then every Nth"},
    {.name = "field",
     .type = TL_OPTION_TEXT,
     .value_name = "KEY",
     .fallback = "surface_id",
     .help = "The bag's key that holds the surface ID or a video bag; `a.b` is a key inside `a`"},
    {.name = "attach", .help = "Count as a reader, so that an output that nothing reads sends its frames"},
    {0},
};

const struct tl_operation tl_exchange_operation = {
    .usage = {.name = "exchange",
              .summary = "Save frames as exact PNG files, or audio as a WAV file",
              .details =
                  "Give either a surface ID or `--channel`. It prints each file's path, and removes and "
                  "overwrites nothing. It needs no display.\n"
                  "A `gray16` frame gives a 16-bit PNG, a `float32` one a .npy file, and any other its RGBA.\n"
                  "It waits as long as bags keep coming. After 5 s without one it keeps what it has and exits 1.\n"
                  "An audio output gives one WAV file with exactly the samples of `--count` consecutive blocks. A "
                  "missed block or a change of format ends the file there, with exit status 1.",
              .examples = "tatolab exchange --channel porch/camera/video --count 3 --every 30 --out frames/\n"
                          "tatolab exchange '7#4815162342108151623' --out frames/",
              .options = options},
    .run = exchange,
};
