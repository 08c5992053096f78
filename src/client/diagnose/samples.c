#include "client/diagnose/samples.h"

#include <string.h>

#include "wire/bag.h"

#define OLDEST_NS (20 * TL_SECOND)
#define BAGS_PER_LOOK 96
#define BYTES_PER_LOOK (2 * TL_MIB)
#define ELEMENTS_PER_ARRAY 2048
#define PICTURES_PER_LOOK 2
#define BAGS_FOR_GAPS 512
#define ASTRONOMICAL 1e20

// A covered lens, or black that went through a codec, is not quite 0.
#define BRIGHTEST_BLACK 8
#define DARKEST_WHITE 247
#define WIDEST_PICTURE 320u
#define MOST_COLOURS 32

static int64_t written_ns(const struct tl_ring *ring, uint64_t sequence)
{
    int64_t time_ns = tl_load(&tl_ring_entry(ring, sequence)->written_ns, relaxed);
    return TL_MAX(time_ns, 0);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static struct tl_sampled_gaps measure_gaps(const struct tl_ring *ring, uint64_t first, uint64_t head)
{
    int64_t gaps[BAGS_FOR_GAPS];
    size_t count = 0;
    for (uint64_t at = head - 1; tl_before(first, at) && count < BAGS_FOR_GAPS; at--)
        gaps[count++] = written_ns(ring, at) - written_ns(ring, at - 1);
    qsort(gaps, count, sizeof *gaps, compare_times);
    struct tl_sampled_gaps result = {count ? gaps[count / 2] : 0, count ? gaps[count - 1] : 0,
                                     count ? gaps[count * 6 / 7] : 0};
    for (size_t i = 0; i < count; i++)
        result.long_ones += gaps[i] >= TL_SECOND / 2 && gaps[i] / 10 >= result.usual_ns;
    return result;
}

static size_t size_of(const struct tl_ring *ring, uint64_t sequence)
{
    return tl_load(&tl_ring_entry(ring, sequence)->size, relaxed);
}

static struct tl_sampled_growth measure_growth(const struct tl_ring *ring, uint64_t first, uint64_t head)
{
    uint64_t at = head - 1, rises = 0;
    for (; tl_before(first, at) && size_of(ring, at - 1) <= size_of(ring, at); at--)
        rises += size_of(ring, at - 1) < size_of(ring, at);
    if (at != first || rises < 8 || 2 * rises < head - first)
        return (struct tl_sampled_growth){0};
    return (struct tl_sampled_growth){size_of(ring, first), size_of(ring, head - 1),
                                      written_ns(ring, head - 1) - written_ns(ring, first)};
}

static void add_stamp(struct tl_content *sample, int64_t timestamp_ns, int64_t at_ns)
{
    struct tl_sampled_stamps *stamps = &sample->stamps;
    timestamp_ns = TL_MIN(TL_MAX(timestamp_ns, INT64_MIN / 4), INT64_MAX / 4);
    int64_t age_ns = TL_MIN(at_ns, INT64_MAX / 4) - timestamp_ns;
    if (!sample->bags++) {
        *stamps = (struct tl_sampled_stamps){timestamp_ns, timestamp_ns, .least_age_ns = age_ns};
        sample->first_ns = at_ns;
    }
    stamps->backwards += timestamp_ns < stamps->last_ns;
    stamps->last_ns = timestamp_ns;
    stamps->least_age_ns = llabs(age_ns) < llabs(stamps->least_age_ns) ? age_ns : stamps->least_age_ns;
    sample->last_ns = at_ns;
}

static void add_field(void *user, const char *path, const struct tl_numbers *numbers, bool is_array)
{
    struct tl_content *sample = user;
    struct tl_sampled_field *field = sample->fields;
    while (field < sample->fields + TL_FIELDS_SAMPLED && field->bags &&
           strncmp(field->path, path, sizeof field->path - 4) != 0)
        field++;
    if (field == sample->fields + TL_FIELDS_SAMPLED)
        return;
    tl_text_copy(field->path, sizeof field->path, path);
    // Infinity is also how a range finder says that nothing is in range.
    if (2 * numbers->nans >= numbers->count || (is_array && numbers->nans + numbers->infinities == numbers->count) ||
        tl_numbers_peak(numbers) > ASTRONOMICAL) {
        field->bad_bags++;
        field->last_bad = *numbers;
    }
    if (field->bags++ && numbers->hash == field->last.hash) {
        field->repeats++;
    } else {
        field->changes = field->repeats ? 1 : field->changes + 1;
        field->repeats = 0;
        field->has_changed = field->bags > 1;
        field->changed_ns = sample->last_ns;
    }
    field->last = *numbers;
}

// False for a bag that does not try to be audio.
static bool add_audio(struct tl_sampled_audio *sampled, const struct tl_bag *bag)
{
    struct tl_audio audio;
    struct tl_error why;
    struct tl_value value;
    if (tl_audio_bag_parse(bag, &audio, &why) == 0) {
        sampled->blocks++;
        sampled->rate = audio.format.rate;
        sampled->seconds += (double)audio.count / audio.format.rate;
        tl_numbers_add_audio(&sampled->values, &audio);
        return true;
    }
    if (tl_bag_get(bag, "sample_count", &value) && tl_bag_get(bag, "dtype", &value) &&
        tl_bag_get(bag, "samples", &value) && value.type == TL_BYTES) {
        sampled->malformed++;
        tl_text_copy(sampled->problem, sizeof sampled->problem, why.message);
    }
    return false;
}

static bool has_error(const struct tl_bag *bag)
{
    struct tl_value value;
    return tl_bag_get(bag, "error", &value) && value.type == TL_TEXT && value.size;
}

static int count_colours(const uint32_t *pixels, size_t count)
{
    uint32_t seen[MOST_COLOURS];
    int colours = 0;
    for (size_t i = 0; i < count && colours < MOST_COLOURS; i++) {
        int at = 0;
        while (at < colours && seen[at] != pixels[i])
            at++;
        seen[at] = pixels[i];
        colours += at == colours;
    }
    return colours;
}

static void judge_pixels(struct tl_sampled_pictures *pictures, const uint32_t *pixels, size_t count)
{
    uint8_t darkest = UINT8_MAX, brightest = 0, alpha = 0;
    for (const uint8_t *at = (const uint8_t *)pixels; at < (const uint8_t *)(pixels + count); at += 4) {
        darkest = TL_MIN(darkest, TL_MIN(at[0], TL_MIN(at[1], at[2])));
        brightest = TL_MAX(brightest, TL_MAX(at[0], TL_MAX(at[1], at[2])));
        alpha = TL_MAX(alpha, at[3]);
    }
    pictures->colours = count_colours(pixels, count);
    pictures->black += brightest <= BRIGHTEST_BLACK;
    pictures->white += darkest >= DARKEST_WHITE;
    pictures->transparent += alpha <= BRIGHTEST_BLACK;
}

static uint64_t hash_bytes(const uint8_t *bytes, size_t size)
{
    uint64_t hash = 0, word = 0;
    for (size_t at = 0; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash = (hash ^ word ^ hash >> 29) * UINT64_C(0x100000001B3);
    }
    return hash;
}

// As a person would see it, so that depth is black only if it has no reading. False for an array's memory.
static bool add_picture(struct tl_sampled_pictures *pictures, struct tl_frame *frame, int64_t at_ns)
{
    uint32_t shrink = TL_MAX(frame->info.width, frame->info.height) / (WIDEST_PICTURE + 1) + 1;
    struct tl_layout layout = {TL_FORMAT_RGBA, TL_MAX(frame->info.width / shrink, 1u),
                               TL_MAX(frame->info.height / shrink, 1u)};
    size_t count = (size_t)layout.width * layout.height;
    TL_AUTO_FREE uint32_t *pixels = frame->layout.format == TL_FORMAT_BYTES ? NULL : malloc(count * sizeof *pixels);
    struct tl_image own, shown = tl_image_at(&layout, pixels);
    if (!pixels || tl_holder_image(frame, &own, NULL) < 0 || tl_image_show(&own, &shown, NULL) < 0)
        return false;
    uint64_t hash = hash_bytes(own.planes[0], frame->size);
    judge_pixels(pictures, pixels, count);
    pictures->is_gray = frame->layout.format == TL_FORMAT_GRAY;
    pictures->is_depth = tl_format_is_deep(frame->layout.format);
    pictures->changes += pictures->count && hash != pictures->hash;
    pictures->hash = hash;
    pictures->first_ns = pictures->count++ ? pictures->first_ns : at_ns;
    pictures->last_ns = at_ns;
    return true;
}

// Of a bag's frames the first is taken for its picture: a mask beside it may rightly be black.
static void add_pictures(struct tl_probe *probe, struct tl_content *sample, uint64_t head)
{
    for (uint64_t at = tl_later(sample->next_picture, head - TL_MIN(head, PICTURES_PER_LOOK)); tl_before(at, head);
         at++) {
        bool is_done = !tl_ring_copy(&probe->ring, at, 0, &probe->bag, &probe->about);
        for (size_t i = 0; !is_done && i < probe->about.frame_count; i++) {
            struct tl_frame *frame = tl_holder_hold(&probe->holder, probe->about.frames[i], NULL);
            is_done = !frame || add_picture(&sample->pictures, frame, probe->about.written_ns);
            if (frame)
                tl_holder_release(frame);
        }
    }
    sample->next_picture = head;
}

static tl_surface first_frame(struct tl_probe *probe, uint64_t sequence)
{
    return tl_ring_copy(&probe->ring, sequence, 0, &probe->bag, &probe->about) && probe->about.frame_count
               ? probe->about.frames[0]
               : 0;
}

static void add_bags(struct tl_probe *probe, struct tl_content *sample)
{
    const struct tl_ring *ring = &probe->ring;
    uint64_t head = probe->next, first = head;
    for (int64_t since_ns = tl_now_ns() - OLDEST_NS;
         first && head - first < ring->entry_count / 2 && written_ns(ring, first - 1) > since_ns;)
        first--;
    // A quiet output's last pictures are still what its readers have.
    add_pictures(probe, sample, head);
    if (first == head)
        return;
    sample->gaps = measure_gaps(ring, first, head);
    sample->growth = measure_growth(ring, first, head);
    first = tl_later(first, tl_ring_tail(ring));
    tl_surface last = first_frame(probe, head - 1);
    sample->pictures.is_one_frame =
        last && last == first_frame(probe, head - 4) && first_frame(probe, first) != first_frame(probe, first + 1);

    first = tl_later(first, sample->next_bag);
    size_t size = tl_ring_copy(ring, head - 1, 0, &probe->bag, &probe->about) ? probe->about.size : 0;
    uint64_t wanted = TL_MAX(TL_MIN(BYTES_PER_LOOK / (size + 1), (size_t)BAGS_PER_LOOK), (size_t)1);
    // Odd, so that bags of two kinds that take turns are both met.
    uint64_t step = (head - first) / wanted | 1;
    for (uint64_t at = first + (head - 1 - first) % step; tl_before(first, head) && tl_before(at, head); at += step) {
        if (!tl_ring_copy(ring, at, SIZE_MAX, &probe->bag, &probe->about))
            continue;
        add_stamp(sample, probe->bag.timestamp_ns, probe->about.written_ns);
        sample->error_bags += has_error(&probe->bag);
        if (!add_audio(&sample->audio, &probe->bag))
            tl_bag_visit_numbers(&probe->bag, &probe->holder, ELEMENTS_PER_ARRAY, add_field, sample);
    }
    sample->next_bag = head;
}

static struct tl_content *find(const struct tl_content_sampler *sampler, const char *channel)
{
    TL_EACH(sample, sampler->samples)
        if (strcmp(sample->channel, channel) == 0)
            return sample;
    return NULL;
}

int tl_sampler_look(struct tl_content_sampler *sampler, const char *channel, struct tl_error *err)
{
    struct tl_address address;
    int status = tl_address_parse(channel, &address, err) < 0 ? -1 : tl_probe_move(&sampler->probe, &address, err);
    if (status < 0)
        return status == TL_CANCELLED ? status : 0;
    struct tl_content *sample = find(sampler, channel);
    if (!sample && (sample = calloc(1, sizeof *sample))) {
        *sample = (struct tl_content){sampler->samples, .ring = sampler->probe.ring.number};
        tl_text_copy(sample->channel, sizeof sample->channel, channel);
        sampler->samples = sample;
    }
    if (sample && sample->ring == sampler->probe.ring.number)
        add_bags(&sampler->probe, sample);
    return 0;
}

const struct tl_content *tl_sampler_find(const struct tl_content_sampler *sampler, const char *channel)
{
    static const struct tl_content empty;
    const struct tl_content *sample = find(sampler, channel);
    return sample ? sample : &empty;
}

void tl_sampler_close(struct tl_content_sampler *sampler)
{
    for (struct tl_content *sample; (sample = sampler->samples); free(sample))
        sampler->samples = sample->next;
    tl_probe_close(&sampler->probe);
}
