#include "client/inspect/summary.h"

#include <math.h>
#include <string.h>

#include "wire/bag.h"
#include "wire/element.h"
#include "wire/json.h"

// An i16 stops one step short of 1.
#define FULL_SCALE 0.9999
#define LONGEST_PATH ((size_t)200)
#define ARRAYS_SHOWN 32

static uint64_t count_finite(const struct tl_numbers *numbers)
{
    return numbers->count - numbers->nans - numbers->infinities;
}

static void add_value(struct tl_numbers *numbers, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    numbers->hash = (numbers->hash ^ bits ^ bits >> 32) * UINT64_C(0x100000001B3) + 1;
    if (isfinite(value)) {
        numbers->min = count_finite(numbers) ? fmin(numbers->min, value) : value;
        numbers->max = count_finite(numbers) ? fmax(numbers->max, value) : value;
        numbers->sum += value;
        numbers->sum_of_squares += value * value;
        numbers->fractions += value != trunc(value);
        numbers->clipped += fabs(value) >= FULL_SCALE;
    }
    numbers->count++;
    numbers->nans += isnan(value) != 0;
    numbers->infinities += isinf(value) != 0;
}

void tl_numbers_add(struct tl_numbers *numbers, const char *dtype, const void *data, size_t size, size_t most)
{
    size_t each = tl_element_size(dtype), count = each ? size / each : 0;
    // Not a multiple of 2 or 3, so that it meets every channel of an image or a point cloud.
    size_t step = count <= most ? 1 : count / most / 6 * 6 + 5;
    for (size_t i = 0; i < count; i += step)
        add_value(numbers, tl_element_value(dtype, (const unsigned char *)data + i * each));
}

void tl_numbers_add_audio(struct tl_numbers *numbers, const struct tl_audio *audio)
{
    bool is_float = audio->format.type == TL_F32;
    const unsigned char *at = audio->samples, *end = at + (size_t)audio->count * tl_audio_stride(audio->format);
    for (; at < end; at += is_float ? 4 : 2)
        add_value(numbers, is_float ? tl_element_value("<f4", at) : tl_element_value("<i2", at) / 32768);
}

double tl_numbers_peak(const struct tl_numbers *numbers)
{
    return fmax(fabs(numbers->min), fabs(numbers->max));
}

double tl_numbers_rms(const struct tl_numbers *numbers)
{
    return count_finite(numbers) ? sqrt(numbers->sum_of_squares / (double)count_finite(numbers)) : 0;
}

json_t *tl_numbers_describe(const struct tl_numbers *numbers)
{
    uint64_t finite = count_finite(numbers);
    return json_pack("{so?so?so?sIsI}", "min", finite ? tl_json_real(numbers->min) : NULL, "max",
                     finite ? tl_json_real(numbers->max) : NULL, "mean",
                     finite ? tl_json_real(numbers->sum / (double)finite) : NULL, "nans", (json_int_t)numbers->nans,
                     "infinities", (json_int_t)numbers->infinities);
}

struct walk {
    struct tl_cursor cursor;
    struct tl_holder *holder;
    size_t most;
    tl_numbers_visitor *visit;
    void *user;
    struct tl_buffer path;
};

static bool add_array(const struct walk *walk, const struct tl_value *value, struct tl_numbers *numbers)
{
    struct tl_array_preface preface;
    struct tl_array array;
    struct tl_surface_id id;
    if (!tl_value_prefaced_array(value, &preface, &array))
        return false;
    if (!tl_surface_id_parse(preface.surface_id, strlen(preface.surface_id), &id)) {
        tl_numbers_add(numbers, array.dtype, array.data, array.data ? array.size : 0, walk->most);
        return true;
    }
    struct tl_frame *frame = tl_holder_hold_id(walk->holder, id, NULL);
    const uint8_t *bytes =
        frame && (size_t)preface.offset + preface.size <= frame->size ? tl_holder_pixels(frame, NULL) : NULL;
    if (bytes)
        tl_numbers_add(numbers, array.dtype, bytes + preface.offset, preface.size, walk->most);
    if (frame)
        tl_holder_release(frame);
    return true;
}

// Inside a list, `in_list` gathers everything, and `has_array` notes any array. False when the bag is damaged.
static bool walk_value(struct walk *walk, struct tl_numbers *in_list, bool *has_array, int depth)
{
    struct tl_value value, key = {0};
    struct tl_numbers own = {0}, *numbers = in_list ? in_list : &own;
    if (depth > TL_BAG_MAX_DEPTH || !tl_unpack(&walk->cursor, &value))
        return false;
    if (value.type == TL_FLOAT)
        add_value(numbers, value.real);
    else if (value.type == TL_EXTENSION)
        *has_array |= add_array(walk, &value, numbers);
    bool is_map = value.type == TL_MAP;
    size_t size = walk->path.size;
    for (size_t i = 0; (is_map || value.type == TL_LIST) && i < value.count; i++) {
        if (is_map && (!tl_unpack(&walk->cursor, &key) || key.type != TL_TEXT))
            return false;
        if (is_map && !in_list && size < LONGEST_PATH)
            tl_buffer_printf(&walk->path, "%s%.*s", size ? "." : "", (int)TL_MIN(key.size, LONGEST_PATH), key.data);
        if (!(is_map && !in_list ? walk_value(walk, NULL, &(bool){false}, depth + 1)
                                 : walk_value(walk, numbers, has_array, depth + 1)))
            return false;
        if (walk->path.size > size)
            tl_buffer_resize(&walk->path, size);
    }
    if (own.count)
        walk->visit(walk->user, tl_buffer_text(&walk->path), &own, *has_array);
    return true;
}

void tl_bag_visit_numbers(const struct tl_bag *bag, struct tl_holder *holder, size_t most, tl_numbers_visitor *visit,
                          void *user)
{
    struct walk walk = {tl_bag_cursor(bag), holder, most, visit, user};
    walk_value(&walk, NULL, &(bool){false}, 0);
    tl_buffer_free(&walk.path);
}

static void list_array(void *arrays, const char *path, const struct tl_numbers *numbers, bool is_array)
{
    json_auto_t *key = is_array && json_object_size(arrays) < ARRAYS_SHOWN ? tl_json_text(path) : NULL;
    if (key)
        json_object_set_new(arrays, json_string_value(key), tl_numbers_describe(numbers));
}

static json_t *describe_audio(const struct tl_audio *audio)
{
    struct tl_numbers numbers = {0};
    tl_numbers_add_audio(&numbers, audio);
    return json_pack("{sosososIsf}", "peak", tl_json_real(tl_numbers_peak(&numbers)), "rms",
                     tl_json_real(tl_numbers_rms(&numbers)), "clipped_share",
                     json_real((double)numbers.clipped / (double)TL_MAX(numbers.count, 1)), "nans",
                     (json_int_t)numbers.nans, "seconds", (double)audio->count / audio->format.rate);
}

json_t *tl_bag_summary(const struct tl_bag *bag, struct tl_holder *holder)
{
    struct tl_audio audio;
    struct tl_error ignored;
    if (tl_audio_bag_parse(bag, &audio, &ignored) == 0)
        return json_pack("{so}", "audio", describe_audio(&audio));
    json_auto_t *arrays = json_object();
    tl_bag_visit_numbers(bag, holder, SIZE_MAX, list_array, arrays);
    return json_object_size(arrays) ? json_pack("{sO}", "arrays", arrays) : NULL;
}
