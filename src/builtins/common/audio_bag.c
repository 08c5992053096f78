#include "common/audio_bag.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"

// No real stamp comes near this, and below it sums of stamps cannot overflow.
#define MAX_STAMP_NS (INT64_MAX / 4)

static const char *const type_names[] = {[TL_F32] = "f32", [TL_I16] = "i16"};

void tl_audio_bag_start(struct tl_bag *bag, const struct tl_audio *audio, size_t extra)
{
    tl_bag_clear(bag);
    tl_pack_map(bag, 6 + extra);
    tl_pack_text(bag, "samples");
    tl_pack_bytes(bag, audio->samples, (size_t)audio->count * tl_audio_stride(audio->format));
    tl_put_int(bag, "sample_rate", audio->format.rate);
    tl_put_int(bag, "channels", audio->format.channels);
    tl_put_int(bag, "sample_count", audio->count);
    tl_put_text(bag, "dtype", type_names[audio->format.type]);
    tl_put_int(bag, "first_sample_timestamp_ns", audio->timestamp_ns);
}

static int parse_number(const struct tl_bag *bag, const char *key, int min, int max, int *number, struct tl_error *err)
{
    int64_t value = tl_bag_int(bag, key, -1);
    if (value < min || value > max)
        return tl_fail(err, "its `%s` must be a whole number from %d to %d", key, min, max);
    *number = (int)value;
    return 0;
}

static int parse_format(const struct tl_bag *bag, struct tl_audio_format *format, struct tl_error *err)
{
    if (parse_number(bag, "sample_rate", TL_AUDIO_MIN_RATE, TL_AUDIO_MAX_RATE, &format->rate, err) < 0 ||
        parse_number(bag, "channels", 1, TL_AUDIO_MAX_CHANNELS, &format->channels, err) < 0)
        return -1;

    struct tl_value name;
    if (tl_bag_get(bag, "dtype", &name) && name.type == TL_TEXT)
        for (enum tl_sample_type type = TL_F32; type <= TL_I16; type++)
            if (name.size == strlen(type_names[type]) && !memcmp(name.data, type_names[type], name.size)) {
                format->type = type;
                return 0;
            }
    return tl_fail(err, "its `dtype` must be \"f32\" or \"i16\"");
}

// A Python node may send an array in place of bytes.
static int parse_samples(const struct tl_value *value, struct tl_audio *audio, struct tl_error *err)
{
    struct tl_array array = {.data = value->data, .size = value->size};
    if (value->type != TL_BYTES &&
        !(tl_value_array(value, &array) && strcmp(array.dtype, audio->format.type == TL_F32 ? "<f4" : "<i2") == 0))
        return tl_fail(err, "its `samples` must be bytes, or an array of its `dtype`");

    size_t size = (size_t)audio->count * tl_audio_stride(audio->format);
    if (array.size != size)
        return tl_fail(err, "its `samples` has %zu bytes, but %d samples of %s in %d channels take %zu", array.size,
                       audio->count, type_names[audio->format.type], audio->format.channels, size);
    audio->samples = array.data;
    return 0;
}

static int parse(const struct tl_bag *bag, struct tl_audio *audio, struct tl_error *err)
{
    *audio = (struct tl_audio){0};
    struct tl_value samples = {0};
    if (!tl_bag_get(bag, "samples", &samples))
        return tl_fail(err, "it has no `samples`. Link an `audio` output here");
    if (parse_format(bag, &audio->format, err) < 0 ||
        parse_number(bag, "sample_count", 0, (int)TL_BAG_MAX_SIZE, &audio->count, err) < 0)
        return -1;

    audio->timestamp_ns = tl_bag_int(bag, "first_sample_timestamp_ns", TL_NO_TIME);
    if (audio->timestamp_ns != TL_NO_TIME && llabs(audio->timestamp_ns) > MAX_STAMP_NS)
        return tl_fail(err, "its `first_sample_timestamp_ns` is not a time on the monotonic clock");
    return parse_samples(&samples, audio, err);
}

int tl_audio_bag_parse(const struct tl_bag *bag, struct tl_audio *audio, struct tl_error *err)
{
    if (parse(bag, audio, err) == 0)
        return 0;
    return tl_fail(err, "a bag from %s is not sound: %s", bag->source ? bag->source : "the input", err->message);
}

void tl_audio_clock_stamp(struct tl_audio_clock *clock, struct tl_audio *audio, int64_t tolerance_ns)
{
    int64_t duration_ns = tl_audio_duration_ns(audio);
    if (audio->timestamp_ns < -MAX_STAMP_NS || audio->timestamp_ns > MAX_STAMP_NS)
        audio->timestamp_ns = clock->next_ns;

    int64_t error_ns = audio->timestamp_ns - clock->next_ns;
    if (clock->is_running && llabs(error_ns) <= tolerance_ns) {
        int64_t step_ns = error_ns / 16, most_ns = duration_ns / 50;
        audio->timestamp_ns = clock->next_ns + (step_ns > most_ns ? most_ns : step_ns < -most_ns ? -most_ns : step_ns);
    }
    clock->is_running = true;
    clock->next_ns = audio->timestamp_ns + duration_ns;
}
