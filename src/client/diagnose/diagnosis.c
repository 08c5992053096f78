#include "client/diagnose/diagnosis.h"

#include <stdio.h>

#include "shm/holder.h"

#define WARM_UP_NS (TL_SECOND / 2)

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

int64_t tl_growth(struct tl_snapshots snapshots, const char *keys)
{
    int64_t growth = tl_int_at(snapshots.now, keys) - tl_int_at(snapshots.before, keys);
    return TL_MAX(growth, 0);
}

const json_t *tl_item_with(const json_t *list, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (tl_is_at(json_array_get(list, i), key, text))
            return json_array_get(list, i);
    return NULL;
}

bool tl_mentions(const char *text, const char *words)
{
    for (size_t size; (size = strcspn(words, " ")); words += size + (words[size] != 0))
        if (memmem(text, strlen(text), words, size))
            return true;
    return false;
}

pid_t tl_diag_node_pid(const struct tl_diag_node *node, size_t index)
{
    const json_t *own = tl_at(node->snapshots.now, "components");
    const json_t *process = index ? json_array_get(tl_at(own, "replicas"), index - 1) : own;
    return process ? (pid_t)tl_int_at(process, "pid") : -1;
}

struct tl_channel_text tl_diag_link_channel(const struct tl_diag_link *link)
{
    struct tl_channel_text channel;
    snprintf(channel.text, sizeof channel.text, "%s/%s/%s", link->source->stream, link->source->name,
             tl_text_at(link->snapshots.now, "source/port"));
    return channel;
}

bool tl_diag_link_is_first_on_output(const struct tl_diag_link *link)
{
    const struct tl_diag_link *first = link->source->outbound;
    while (!tl_is_at(first->snapshots.now, "source/port", tl_text_at(link->snapshots.now, "source/port")))
        first = first->next_outbound;
    return first == link;
}

// Half full counts, since a look may fall between some reads and the writer's waking.
static bool is_queue_long(const json_t *json)
{
    int64_t room = tl_int_at(json, "capacity");
    return tl_int_at(json, "metrics/queued") >= (TL_MIN(room, TL_HOLD_MAX_FRAMES) + 1) / 2;
}

bool tl_diag_link_is_backed_up(const struct tl_diag_link *link)
{
    return tl_diag_link_is(link, "lossless") && is_queue_long(link->snapshots.before) &&
           is_queue_long(link->snapshots.now) && !tl_diag_node_is(link->target, "Stopped") &&
           !tl_diag_node_is(link->target, "Error");
}

const struct tl_diag_link *tl_diag_node_held_by(const struct tl_diag_node *node)
{
    TL_EACH_OUTBOUND(link, node)
        if (tl_diag_link_is_backed_up(link))
            return link;
    return NULL;
}

static void add_to_walk(const struct tl_diagnosis *diag, struct tl_diag_node **last, struct tl_diag_node *node)
{
    if (!node || node->visit == diag->visits)
        return;
    node->visit = diag->visits;
    node->next = NULL;
    if (*last)
        (*last)->next = node;
    *last = node;
}

// Lists, through `next`, all that is upstream of `first`; and if asked, the readers that hold any of those up.
static struct tl_diag_node *walk_from(struct tl_diagnosis *diag, struct tl_diag_node *first, bool with_holders)
{
    struct tl_diag_node *last = NULL;
    diag->visits++;
    add_to_walk(diag, &last, first);
    TL_EACH(node, first) {
        TL_EACH_INBOUND(link, node)
            add_to_walk(diag, &last, link->source);
        TL_EACH_OUTBOUND(link, node)
            if (with_holders && tl_diag_link_is_backed_up(link))
                add_to_walk(diag, &last, link->target);
    }
    return first;
}

static bool comes_before(const struct tl_diag_node *one, const struct tl_diag_node *other)
{
    return one->depth < other->depth || (one->depth == other->depth && one < other);
}

const struct tl_diag_node *tl_diag_upstream(struct tl_diagnosis *diag, struct tl_diag_node *node,
                                            bool (*test)(const struct tl_diag_node *node))
{
    const struct tl_diag_node *first = node;
    TL_EACH(other, walk_from(diag, node, false))
        if (comes_before(other, first) && test(other))
            first = other;
    return first == node ? NULL : first;
}

bool tl_diag_any_link_upstream(struct tl_diagnosis *diag, struct tl_diag_node *node,
                               bool (*test)(const struct tl_diag_link *link))
{
    TL_EACH(other, walk_from(diag, node, false))
        TL_EACH_INBOUND(link, other)
            if (link->source && comes_before(link->source, node) && test(link))
                return true;
    return false;
}

static bool has_fault(const struct tl_diag_node *node)
{
    return node->has_fault || node->awaits;
}

const struct tl_diag_node *tl_diag_upstream_fault(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    return node->awaits ? node : tl_diag_upstream(diag, node, has_fault);
}

static struct tl_diag_node *find_patient(const struct tl_diagnosis *diag, const char *stream, const char *name)
{
    char key[2 * TL_NAME_SIZE];
    snprintf(key, sizeof key, "%s/%s", stream, name);
    const json_t *place = json_object_get(diag->index, key);
    return place ? &diag->nodes[json_integer_value(place)] : NULL;
}

static struct tl_snapshots snapshots_at(struct tl_snapshots stream, const char *list, size_t index)
{
    const json_t *now = json_array_get(tl_at(stream.now, list), index);
    const json_t *before = tl_item_with(tl_at(stream.before, list), "id", tl_text_at(now, "id"));
    return (struct tl_snapshots){before ? before : now, now};
}

static void add_patients(struct tl_diagnosis *diag, struct tl_snapshots stream)
{
    for (size_t i = 0; i < json_array_size(tl_at(stream.now, "nodes")); i++) {
        struct tl_snapshots snapshots = snapshots_at(stream, "nodes", i);
        struct tl_diag_node node = {.diag = diag,
                                    tl_text_at(stream.now, "name"),
                                    tl_text_at(snapshots.now, "name"),
                                    snapshots,
                                    tl_at(snapshots.now, "vitals")};
        if (!node.vitals)
            continue;
        char key[2 * TL_NAME_SIZE];
        snprintf(key, sizeof key, "%s/%s", node.stream, node.name);
        diag->is_out_of_memory |= json_object_set_new(diag->index, key, json_integer((json_int_t)diag->node_count)) < 0;
        diag->nodes[diag->node_count++] = node;
    }
}

// Last first, so that each node's lists come out in the order added.
static void add_paths(struct tl_diagnosis *diag, struct tl_snapshots stream)
{
    const char *name = tl_text_at(stream.now, "name");
    for (size_t i = json_array_size(tl_at(stream.now, "links")); i-- > 0;) {
        struct tl_snapshots snapshots = snapshots_at(stream, "links", i);
        struct tl_diag_node *target = find_patient(diag, name, tl_text_at(snapshots.now, "target/node"));
        if (!target)
            continue;
        struct tl_diag_link *link = &diag->links[diag->link_count++];
        *link = (struct tl_diag_link){snapshots, .target = target, .next_inbound = target->inbound};
        target->inbound = link;

        const char *from = tl_text_at(snapshots.now, "source/stream");
        if (!tl_diag_link_crosses_machines(link) && !tl_is_at(snapshots.now, "state", "awaiting_remote"))
            link->source = find_patient(diag, *from ? from : name, tl_text_at(snapshots.now, "source/node"));
        if (link->source) {
            link->next_outbound = link->source->outbound;
            link->source->outbound = link;
        }
    }
}

static void each_stream(struct tl_diagnosis *diag, void (*add)(struct tl_diagnosis *diag, struct tl_snapshots stream))
{
    const json_t *streams = tl_at(diag->now, "streams");
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *now = json_array_get(streams, i);
        add(diag,
            (struct tl_snapshots){tl_item_with(tl_at(diag->before, "streams"), "name", tl_text_at(now, "name")), now});
    }
}

static size_t count_all(const struct tl_diagnosis *diag, const char *list)
{
    const json_t *streams = tl_at(diag->now, "streams");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(streams); i++)
        count += json_array_size(tl_at(json_array_get(streams, i), list));
    return count;
}

static void forget_graph(struct tl_diagnosis *diag)
{
    free(diag->nodes);
    free(diag->links);
    json_decref(diag->index);
    diag->node_count = diag->link_count = 0;
}

int tl_diag_join(struct tl_diagnosis *diag, struct tl_error *err)
{
    forget_graph(diag);
    diag->nodes = calloc(count_all(diag, "nodes") + 1, sizeof *diag->nodes);
    diag->links = calloc(count_all(diag, "links") + 1, sizeof *diag->links);
    diag->index = json_object();
    if (!diag->nodes || !diag->links || !diag->index)
        return tl_fail(err, "out of memory for the diagnosis");
    diag->seconds = (double)tl_growth((struct tl_snapshots){diag->before, diag->now}, "now_ns") / TL_SECOND;
    each_stream(diag, add_patients);
    each_stream(diag, add_paths);

    TL_EACH_NODE(node, diag) {
        TL_EACH(other, walk_from(diag, node, false))
            node->depth++;
        if (!node->matters && (!diag->stream || strcmp(node->stream, diag->stream) == 0))
            TL_EACH(other, walk_from(diag, node, true))
                other->matters = true;
    }
    return 0;
}

// A process's first moments are unlike the rest.
static struct tl_trend trend_of(const struct tl_diag_node *node, const char *list, const char *key, const char *name)
{
    const struct tl_history_copy *history = &node->diag->history;
    const json_t *stream = tl_item_with(tl_at(history->index, "streams"), "stream", node->stream);
    int64_t now_ns = tl_int_at(history->index, "now_ns"), end = now_ns / TL_SECOND;
    int64_t seconds = end - (now_ns - tl_int_at(node->vitals, "undisturbed_ns") + WARM_UP_NS) / TL_SECOND - 1;
    seconds = TL_MIN(seconds, (now_ns - node->diag->since_ns) / TL_SECOND - 1);
    return (struct tl_trend){tl_history_rows(history, tl_item_with(tl_at(stream, list), key, name)),
                             strcmp(list, "nodes") == 0 ? tl_node_columns : tl_link_columns, end,
                             (int)TL_MIN(TL_MAX(seconds, 0), TL_HISTORY_SECONDS - 1)};
}

void tl_diag_add_evidence(struct tl_diagnosis *diag)
{
    diag->busiest = tl_census_busiest(diag->censuses);
    TL_EACH_NODE(node, diag) {
        node->trend = trend_of(node, "nodes", "name", node->name);
        for (size_t i = 0; tl_diag_node_pid(node, i) >= 0; i++)
            tl_workload_add_process(&node->load, diag->censuses, tl_diag_node_pid(node, i));
    }
    for (struct tl_diag_link *link = diag->links; link < diag->links + diag->link_count; link++) {
        link->trend = trend_of(link->target, "links", "id", tl_text_at(link->snapshots.now, "id"));
        link->sample = tl_sampler_find(&diag->sampler, link->source ? tl_diag_link_channel(link).text : "");
    }
}

void tl_diag_close(struct tl_diagnosis *diag)
{
    tl_history_copy_free(&diag->history);
    tl_census_free(&diag->censuses[0]);
    tl_census_free(&diag->censuses[1]);
    tl_sampler_close(&diag->sampler);
    forget_graph(diag);
    json_decref(diag->before);
    json_decref(diag->now);
    json_decref(diag->findings);
}
