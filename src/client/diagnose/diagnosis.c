#include "client/diagnose/diagnosis.h"

#include <stdio.h>

#include "shm/holder.h"

const json_t *tl_at(const json_t *value, const char *keys)
{
    for (const char *end = NULL;; keys = end + 1) {
        end = strchrnul(keys, '/');
        value = json_object_getn(value, keys, (size_t)(end - keys));
        if (!*end)
            return value;
    }
}

int64_t tl_int_at(const json_t *value, const char *keys)
{
    return json_integer_value(tl_at(value, keys));
}

const char *tl_text_at(const json_t *value, const char *keys)
{
    const char *text = json_string_value(tl_at(value, keys));
    return text ? text : "";
}

int64_t tl_growth(struct tl_looks looks, const char *keys)
{
    int64_t growth = tl_int_at(looks.now, keys) - tl_int_at(looks.before, keys);
    return TL_MAX(growth, 0);
}

const json_t *tl_item_with(const json_t *list, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (tl_is_at(json_array_get(list, i), key, text))
            return json_array_get(list, i);
    return NULL;
}

// Half full counts, since a look may fall between some reads and the writer's waking.
static bool is_queue_long(const json_t *link)
{
    int64_t room = tl_int_at(link, "capacity");
    return tl_int_at(link, "metrics/queued") >= (TL_MIN(room, TL_HOLD_MAX_FRAMES) + 1) / 2;
}

bool tl_path_is_backed_up(const struct tl_path *path)
{
    return tl_is_at(path->looks.now, "delivery_profile", "lossless") && is_queue_long(path->looks.before) &&
           is_queue_long(path->looks.now) && !tl_patient_is(path->target, "Stopped") &&
           !tl_patient_is(path->target, "Error");
}

const struct tl_path *tl_patient_held_by(const struct tl_patient *node)
{
    TL_EACH_OUTBOUND(path, node)
        if (tl_path_is_backed_up(path))
            return path;
    return NULL;
}

static void add_to_walk(const struct tl_study *study, struct tl_patient **last, struct tl_patient *node)
{
    if (!node || node->visit == study->visits)
        return;
    node->visit = study->visits;
    node->next = NULL;
    if (*last)
        (*last)->next = node;
    *last = node;
}

// Lists, through `next`, all that is upstream of `first`; and if asked, the readers that hold any of those up.
static struct tl_patient *walk_from(struct tl_study *study, struct tl_patient *first, bool with_holders)
{
    struct tl_patient *last = NULL;
    study->visits++;
    add_to_walk(study, &last, first);
    TL_EACH(node, first) {
        TL_EACH_INBOUND(path, node)
            add_to_walk(study, &last, path->source);
        TL_EACH_OUTBOUND(path, node)
            if (with_holders && tl_path_is_backed_up(path))
                add_to_walk(study, &last, path->target);
    }
    return first;
}

static bool comes_before(const struct tl_patient *one, const struct tl_patient *other)
{
    return one->depth < other->depth || (one->depth == other->depth && one < other);
}

const struct tl_patient *tl_study_upstream(struct tl_study *study, struct tl_patient *node,
                                           bool (*test)(const struct tl_patient *node))
{
    const struct tl_patient *first = node;
    TL_EACH(other, walk_from(study, node, false))
        if (comes_before(other, first) && test(other))
            first = other;
    return first == node ? NULL : first;
}

static bool is_ill(const struct tl_patient *node)
{
    return node->is_ill || node->awaits;
}

const struct tl_patient *tl_study_starver(struct tl_study *study, struct tl_patient *node)
{
    return node->awaits ? node : tl_study_upstream(study, node, is_ill);
}

static struct tl_patient *find_patient(const struct tl_study *study, const char *stream, const char *name)
{
    char key[2 * TL_NAME_SIZE];
    snprintf(key, sizeof key, "%s/%s", stream, name);
    const json_t *place = json_object_get(study->index, key);
    return place ? &study->patients[json_integer_value(place)] : NULL;
}

static struct tl_looks looks_at(struct tl_looks stream, const char *list, size_t index)
{
    const json_t *now = json_array_get(tl_at(stream.now, list), index);
    const json_t *before = tl_item_with(tl_at(stream.before, list), "id", tl_text_at(now, "id"));
    return (struct tl_looks){before ? before : now, now};
}

static void add_patients(struct tl_study *study, struct tl_looks stream)
{
    for (size_t i = 0; i < json_array_size(tl_at(stream.now, "nodes")); i++) {
        struct tl_looks looks = looks_at(stream, "nodes", i);
        struct tl_patient node = {.study = study,
                                  tl_text_at(stream.now, "name"),
                                  tl_text_at(looks.now, "name"),
                                  looks,
                                  tl_at(looks.now, "vitals")};
        if (!node.vitals)
            continue;
        char key[2 * TL_NAME_SIZE];
        snprintf(key, sizeof key, "%s/%s", node.stream, node.name);
        study->is_out_of_memory |=
            json_object_set_new(study->index, key, json_integer((json_int_t)study->patient_count)) < 0;
        study->patients[study->patient_count++] = node;
    }
}

// Last first, so that each node's lists come out in the order added.
static void add_paths(struct tl_study *study, struct tl_looks stream)
{
    const char *name = tl_text_at(stream.now, "name");
    for (size_t i = json_array_size(tl_at(stream.now, "links")); i-- > 0;) {
        struct tl_looks looks = looks_at(stream, "links", i);
        struct tl_patient *target = find_patient(study, name, tl_text_at(looks.now, "target/node"));
        if (!target)
            continue;
        struct tl_path *path = &study->paths[study->path_count++];
        *path = (struct tl_path){looks, .target = target, .next_inbound = target->inbound};
        target->inbound = path;

        const char *from = tl_text_at(looks.now, "source/stream");
        if (!tl_path_is_far(path) && !tl_is_at(looks.now, "state", "awaiting_remote"))
            path->source = find_patient(study, *from ? from : name, tl_text_at(looks.now, "source/node"));
        if (path->source) {
            path->next_outbound = path->source->outbound;
            path->source->outbound = path;
        }
    }
}

static void each_stream(struct tl_study *study, void (*add)(struct tl_study *study, struct tl_looks stream))
{
    const json_t *streams = tl_at(study->now, "streams");
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *now = json_array_get(streams, i);
        add(study,
            (struct tl_looks){tl_item_with(tl_at(study->before, "streams"), "name", tl_text_at(now, "name")), now});
    }
}

static size_t count_all(const struct tl_study *study, const char *list)
{
    const json_t *streams = tl_at(study->now, "streams");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(streams); i++)
        count += json_array_size(tl_at(json_array_get(streams, i), list));
    return count;
}

static void forget_graph(struct tl_study *study)
{
    free(study->patients);
    free(study->paths);
    json_decref(study->index);
    study->patient_count = study->path_count = 0;
}

int tl_study_join(struct tl_study *study, struct tl_error *err)
{
    forget_graph(study);
    study->patients = calloc(count_all(study, "nodes") + 1, sizeof *study->patients);
    study->paths = calloc(count_all(study, "links") + 1, sizeof *study->paths);
    study->index = json_object();
    if (!study->patients || !study->paths || !study->index)
        return tl_fail(err, "out of memory for the diagnosis");
    study->seconds = (double)tl_growth((struct tl_looks){study->before, study->now}, "now_ns") / TL_SECOND;
    each_stream(study, add_patients);
    each_stream(study, add_paths);

    TL_EACH_PATIENT(node, study) {
        TL_EACH(other, walk_from(study, node, false))
            node->depth++;
        if (!node->matters && (!study->stream || strcmp(node->stream, study->stream) == 0))
            TL_EACH(other, walk_from(study, node, true))
                other->matters = true;
    }
    return 0;
}

void tl_study_close(struct tl_study *study)
{
    forget_graph(study);
    json_decref(study->before);
    json_decref(study->now);
    json_decref(study->findings);
}
