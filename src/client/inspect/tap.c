// `tap`: a sample of an output's bags, or all of them as they come.
#include <string.h>

#include "client/inspect/probe.h"
#include "client/inspect/summary.h"
#include "wire/bag.h"

#define BYTE_BUDGET (16 * TL_MIB)
#define FRAMES_RETAINED 16
#define REPORT_EVERY_NS TL_SECOND

// Bags are only copied while the window is open. Turning them into JSON could make the tap miss the next.
struct sample {
    size_t max_bag_bytes;
    bool decode;
    struct tl_buffer copies; // for each bag a `struct copy`, its header, then what was copied of its map
    size_t bytes;
    int64_t received, withheld;
    tl_surface frames[FRAMES_RETAINED];
    size_t frame_count;
};

struct copy {
    size_t size, copied; // both with the header
    int64_t timestamp_ns;
};

static void hold_frames(struct sample *sample, struct tl_probe *probe)
{
    for (size_t i = 0; i < probe->about.frame_count && sample->frame_count < FRAMES_RETAINED; i++) {
        tl_surface surface = probe->about.frames[i];
        if (!tl_holder_find(&probe->holder, surface) && tl_holder_hold(&probe->holder, surface, NULL))
            sample->frames[sample->frame_count++] = surface;
    }
}

static void keep(struct sample *sample, struct tl_probe *probe)
{
    const struct tl_bag *bag = &probe->bag;
    struct copy copy = {TL_BAG_HEADER_SIZE + probe->about.size, TL_BAG_HEADER_SIZE + bag->size, bag->timestamp_ns};
    if (sample->withheld || (sample->received && sample->bytes + copy.copied > BYTE_BUDGET)) {
        sample->withheld++;
        return;
    }
    hold_frames(sample, probe);
    unsigned char header[TL_BAG_HEADER_SIZE];
    tl_bag_header(header, probe->address.port, bag->timestamp_ns, probe->about.size);
    tl_buffer_add(&sample->copies, &copy, sizeof copy);
    tl_buffer_add(&sample->copies, header, sizeof header);
    tl_buffer_add(&sample->copies, bag->data, bag->size);
    sample->bytes += copy.copied;
    sample->received++;
}

static int collect(struct sample *sample, struct tl_probe *probe, int64_t count, int64_t window_ns,
                   struct tl_error *err)
{
    size_t shown = sample->max_bag_bytes - TL_MIN(sample->max_bag_bytes, (size_t)TL_BAG_HEADER_SIZE);
    size_t limit = sample->decode ? SIZE_MAX : shown;
    int64_t until_ns = tl_now_ns() + window_ns;
    while (sample->received + sample->withheld < count) {
        int status = tl_probe_next(probe, sample->withheld ? 0 : limit, until_ns, err);
        if (status <= 0)
            return status;
        if (probe->about.written_ns > until_ns)
            break;
        keep(sample, probe);
    }
    return 0;
}

// The runtime takes over, so that a person has time to copy an ID into `exchange`.
static void retain_frames(const struct sample *sample, struct tl_probe *probe)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < sample->frame_count; i++) {
        char id[TL_SURFACE_ID_SIZE];
        tl_surface_id_format(tl_pool_id(&probe->pool, sample->frames[i]), id);
        json_array_append_new(frames, json_string(id));
    }
    struct tl_error why;
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    int status =
        tl_connection_ask(&probe->connection, json_pack("{ssso}", "op", "retain", "frames", frames), &reply, &why);
    if (status < 0 && status != TL_CANCELLED)
        tl_call_note(probe->call, "the frames in these bags were not kept for `exchange`: %s", why.message);
}

static json_t *hex(const unsigned char *bytes, size_t size)
{
    TL_AUTO_FREE char *text = malloc(2 * size + 1);
    for (size_t i = 0; text && i < size; i++) {
        text[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        text[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
    return text ? json_stringn_nocheck(text, 2 * size) : NULL;
}

static json_t *decode(const struct tl_call *call, const struct tl_bag *bag)
{
    json_t *decoded = tl_bag_to_json(bag);
    if (!decoded)
        tl_call_note(call, "a bag of %zu bytes cannot be decoded, and is shown as null",
                     TL_BAG_HEADER_SIZE + bag->size);
    return json_pack("{sIso?}", "timestamp_ns", (json_int_t)bag->timestamp_ns, "bag", decoded);
}

static json_t *describe_bag(struct tl_probe *probe, const struct sample *sample, const struct copy *copy,
                            unsigned char *bytes)
{
    size_t shown = TL_MIN(copy->copied, sample->max_bag_bytes);
    json_auto_t *entry = json_pack("{sIsosb}", "byte_len", (json_int_t)copy->size, "hex_preview", hex(bytes, shown),
                                   "hex_truncated", shown < copy->size);
    struct tl_bag bag = {.data = bytes + TL_BAG_HEADER_SIZE,
                         .size = copy->copied - TL_BAG_HEADER_SIZE,
                         .timestamp_ns = copy->timestamp_ns};
    if (sample->decode && json_object_update_new(entry, decode(probe->call, &bag)) < 0)
        return NULL;
    if (sample->decode)
        json_object_set_new(entry, "summary", tl_bag_summary(&bag, &probe->holder));
    return json_incref(entry);
}

static json_t *describe_bags(struct tl_probe *probe, const struct sample *sample)
{
    json_auto_t *bags = sample->copies.failed ? NULL : json_array();
    struct copy copy;
    for (size_t at = 0; bags && at < sample->copies.size; at += sizeof copy + copy.copied) {
        unsigned char *place = (unsigned char *)sample->copies.data + at;
        memcpy(&copy, place, sizeof copy);
        if (json_array_append_new(bags, describe_bag(probe, sample, &copy, place + sizeof copy)) < 0)
            return NULL;
    }
    return json_incref(bags);
}

static int take_sample(struct tl_call *call, struct tl_probe *probe, struct tl_error *err)
{
    int64_t count = tl_json_get_int(call->arguments, "count", 0), window_ns = tl_call_duration(call, "window");
    struct sample sample = {.max_bag_bytes = (size_t)tl_json_get_int(call->arguments, "max_bag_bytes", 0),
                            .decode = tl_call_flag(call, "decode")};
    // A sample that was cut short is still an answer.
    int status = collect(&sample, probe, count, window_ns, err);
    if (status < 0 || probe->is_gone)
        tl_call_note(call, "the sample ended early: %s", status < 0 ? err->message : "the output has gone");
    if (sample.frame_count && status != TL_RUNTIME_LOST)
        retain_frames(&sample, probe);

    json_t *answer = json_pack("{sssIsIsIsIsIsIso}", "channel", probe->channel, "requested", (json_int_t)count,
                               "received", (json_int_t)sample.received, "dropped_bags", (json_int_t)probe->missed,
                               "window_ms", (json_int_t)((window_ns + TL_MILLISECOND / 2) / TL_MILLISECOND),
                               "max_bag_bytes", (json_int_t)sample.max_bag_bytes, "bags_withheld_at_byte_budget",
                               (json_int_t)sample.withheld, "bags", describe_bags(probe, &sample));
    tl_buffer_free(&sample.copies);
    return tl_call_answer(call, answer, err);
}

static void report_missed(struct tl_probe *probe)
{
    if (probe->missed)
        tl_call_note(probe->call, "missed %ju bags: they came faster than this tap could pass them on",
                     (uintmax_t)probe->missed);
    probe->missed = 0;
}

static int follow(struct tl_call *call, struct tl_probe *probe, struct tl_error *err)
{
    int64_t left = tl_call_was_given(call, "count") ? tl_json_get_int(call->arguments, "count", 0) : INT64_MAX;
    int64_t report_ns = 0;
    int status = 0;
    probe->outlasts_reloads = true;
    while (status >= 0 && left > 0) {
        status = tl_probe_next(probe, SIZE_MAX, probe->missed ? report_ns : TL_FOREVER, err);
        if (probe->missed && tl_now_ns() >= report_ns) {
            report_missed(probe);
            report_ns = tl_now_ns() + REPORT_EVERY_NS;
        }
        if (status > 0) {
            json_auto_t *line = decode(call, &probe->bag);
            status = tl_call_emit(call, (struct tl_item){line}, err);
            left--;
        } else if (status == TL_RUNTIME_LOST) {
            tl_call_note(call, "the runtime has gone; waiting for %s to come back", probe->channel);
            status = tl_probe_reconnect(probe, err);
        }
    }
    report_missed(probe);
    return TL_MIN(status, 0);
}

static int tap(struct tl_call *call, struct tl_error *err)
{
    bool follows = tl_call_flag(call, "follow");
    if (follows && (tl_call_was_given(call, "window") || tl_call_was_given(call, "max_bag_bytes")))
        return tl_call_misused(err, "--follow takes no --window or --max-bag-bytes: it decodes each bag until stopped");
    TL_AUTO_PROBE struct tl_probe probe = tl_probe_for(call);
    int status = tl_probe_open(&probe, err);
    if (status < 0)
        return status;
    return follows ? follow(call, &probe, err) : take_sample(call, &probe, err);
}

static const struct tl_option options[] = {
    {.name = "channel",
     .type = TL_OPTION_TEXT,
     .value_name = "CHANNEL",
     .positional = true,
     .required = true,
     .help = "The output's address: `<stream>/<node>/<port>`"},
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .help = "The stream, for a channel written as `<node>/<port>`"},
    {.name = "count",
     .type = TL_OPTION_COUNT,
     .value_name = "N",
     .fallback = "8",
     .min = 1,
     .max = TL_MAX_COUNT,
     .help = "Stop after this many bags"},
    {.name = "max_bag_bytes",
     .type = TL_OPTION_COUNT,
     .value_name = "N",
     .fallback = "1048576",
     .min = 1,
     .max = INT64_C(1) << 40,
     .help = "Cut each bag's hex to this many bytes, its header included"},
    {.name = "window",
     .type = TL_OPTION_SECONDS,
     .value_name = "TIME",
     .fallback = "0.5",
     .help = "Stop after this many seconds, or a time such as `200ms` or `1m`"},
    {.name = "decode", .help = "Add each bag as JSON, with its timestamp and a summary of any audio or arrays"},
    {.name = "follow",
     .letter = 'f',
     .help = "Print a JSON line per bag, until stopped or a `--count` that was given. Not with `--window` or "
             "`--max-bag-bytes`"},
    {.name = "attach", .help = "Count as a reader, so that an output that nothing reads sends its bags"},
    {0},
};

const struct tl_operation tl_tap_operation = {
    .usage = {.name = "tap",
              .summary = "Sample the bags that an output sends",
              .details = "A tap sees the bags that are written after it starts. It changes no counter and never makes "
                         "the writer wait; `dropped_bags` counts what the tap itself missed. A quiet output gives an "
                         "empty sample, and exit status 0.\n"
                         "The first 16 frames that a sample names can be fetched with `tatolab exchange` for 60 s.",
              .examples = "tatolab tap porch/camera/video --count 3 --decode\n"
                          "tatolab tap porch/inverter/inverted -f | jq .bag.surface_id",
              .options = options},
    .run = tap,
};
