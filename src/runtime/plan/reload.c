#include "runtime/plan/reload.h"

#include <stdio.h>
#include <string.h>

#include "runtime/supervise/wiring.h"
#include "wire/json.h"

#define KEY_SIZE (2 * TL_ADDRESS_SIZE)

static bool differs(const json_t *old, const json_t *new, const char *key)
{
    const json_t *a = json_object_get(old, key), *b = json_object_get(new, key);
    return a != b && !json_equal(a, b);
}

static int compare_entries(const json_t *old, const json_t *new, struct tl_error *why)
{
    static const struct {
        const char *key, *what;
    } parts[] = {{"type", "class"},        {"code", "code"},           {"config", "config"},
                 {"secrets", "config"},    {"inputs", "ports"},        {"outputs", "ports"},
                 {"fingerprint", "file"},  {"command", "command"},     {"replicas", "replicas"},
                 {"execution", "options"}, {"interval_ns", "options"}, {"timeout_s", "options"},
                 {"unpaced", "options"},   {"scheduling", "options"}};
    for (size_t i = 0; i < TL_LENGTH(parts); i++)
        if (differs(old, new, parts[i].key))
            return tl_fail(why, "its %s changed", parts[i].what);
    return 0;
}

static int compare_links_of(const struct tl_node *node, const struct tl_plan_node *spec, struct tl_error *why)
{
    bool have_changed = false;
    // A C node learns in `setup` which of its ports are linked.
    for (size_t i = 0; !spec->is_python && i < spec->inputs.count; i++)
        have_changed |= spec->inputs.items[i].links != node->spec->inputs.items[i].links;
    for (size_t i = 0; i < spec->outputs.count; i++)
        have_changed |= (!spec->is_python && !spec->outputs.items[i].links != !node->spec->outputs.items[i].links) ||
                        tl_ring_entries_for(spec->outputs.items[i].capacity) > node->outputs[i].ring.entry_count;
    return have_changed ? tl_fail(why, "its links changed") : 0;
}

static bool is_sound(const struct tl_node *node)
{
    return node->process && !node->is_done && !node->told && !node->wants_restart && node->state != TL_FAILED &&
           node->config_state != TL_CONFIG_ASKED;
}

static int compare_nodes(const struct tl_graph *old, const struct tl_node *node, const struct tl_graph *new,
                         struct tl_error *why)
{
    const char *name = node->spec->name;
    int index = tl_plan_find_node(new->plan, name, NULL);
    if (index < 0 || strcmp(old->plan->name, new->plan->name) != 0)
        return tl_fail(why, "the stream's name changed");
    const struct tl_plan_node *spec = &new->plan->nodes[index];
    const char *stale = tl_json_get_text(json_object_get(new->plan->json, "stale"), name, NULL);
    if (stale)
        return tl_fail(why, "%s changed", stale);
    if (!tl_json_get_bool(spec->json, "survives_reload"))
        return tl_fail(why, "it is loaded afresh");
    if (compare_entries(node->spec->json, spec->json, why) < 0 || compare_links_of(node, spec, why) < 0)
        return -1;
    if (differs(old->plan->json, new->plan->json, "folder_inode"))
        return tl_fail(why, "the project's folder was replaced");
    return json_equal(old->launch, new->launch) ? 0 : tl_fail(why, "the environment changed");
}

bool tl_reload_changes_nothing(const struct tl_graph *old, const struct tl_graph *new)
{
    struct tl_error why;
    if (!old->nodes || old->plan->node_count != new->plan->node_count ||
        differs(old->plan->json, new->plan->json, "links"))
        return false;
    for (size_t i = 0; i < old->plan->node_count; i++)
        if (old->nodes[i]->is_leaving || compare_nodes(old, old->nodes[i], new, &why) < 0)
            return false;
    return true;
}

int tl_reload_check_node(const struct tl_graph *old, struct tl_node *node, const struct tl_graph *new,
                         struct tl_error *why)
{
    if (compare_nodes(old, node, new, why) < 0)
        return -1;
    bool is_running = is_sound(node);
    TL_EACH_WORKER(worker, node)
        is_running = is_running && is_sound(worker);
    return is_running ? 0 : tl_fail(why, "it %s", node->has_finished ? "had finished" : "was not running, or stuck");
}

bool tl_reload_would_lose_a_queue(const struct tl_graph *old, const struct tl_graph *new)
{
    for (size_t i = 0; old->links && i < old->plan->link_count; i++) {
        const struct tl_graph_link *link = old->links[i];
        const struct tl_node *reader = link->target;
        struct tl_node *writer = link->source && link->spec->delivery == TL_LOSSLESS ? link->source->node : NULL;
        struct tl_error why;
        if (writer && writer->is_started && !writer->is_leaving &&
            (reader->is_leaving || reader->wants_restart || reader->state == TL_PENDING) &&
            (!new || tl_reload_check_node(old, writer, new, &why) < 0))
            return true;
    }
    return false;
}

static void inherit_node(struct tl_graph *new, struct tl_node **old)
{
    int index = tl_plan_find_node(new->plan, (*old)->spec->name, NULL);
    struct tl_node *unused = new->nodes[index];
    memcpy(new->plan->nodes[index].id, (*old)->spec->id, TL_ID_SIZE);
    (*old)->spec = unused->spec;
    (*old)->have_ports_changed = true;
    TL_EACH_WORKER(worker, *old) {
        worker->spec = unused->spec;
        worker->have_ports_changed = true;
    }
    new->nodes[index] = *old;
    *old = unused;
}

static const char *key_of(const struct tl_plan *plan, const struct tl_plan_link *link, char key[KEY_SIZE])
{
    char source[TL_ADDRESS_SIZE];
    const struct tl_plan_node *target = &plan->nodes[link->target_node];
    snprintf(key, (size_t)KEY_SIZE, "%s %s/%s", tl_address_format(&link->source, source), target->name,
             target->inputs.items[link->target_port].name);
    return key;
}

static int compare_links(const void *a, const void *b, void *plan)
{
    char one[KEY_SIZE], other[KEY_SIZE];
    return strcmp(key_of(plan, (*(struct tl_graph_link *const *)a)->spec, one),
                  key_of(plan, (*(struct tl_graph_link *const *)b)->spec, other));
}

void tl_reload_match_links(const struct tl_graph *old, const struct tl_graph *new)
{
    // Sorted here, where nothing is allocated: a link that found no successor for lack of memory would lose count.
    struct tl_graph_link *sorted[TL_MAX_LINKS];
    size_t count = new && old->links ? new->plan->link_count : 0;
    if (count) {
        memcpy((void *)sorted, (void *)new->links, count * sizeof(struct tl_graph_link *));
        qsort_r((void *)sorted, count, sizeof(struct tl_graph_link *), compare_links, new->plan);
    }
    for (size_t i = 0; old->links && i < old->plan->link_count; i++) {
        struct tl_graph_link *link = old->links[i];
        char sought[KEY_SIZE], key[KEY_SIZE];
        key_of(old->plan, link->spec, sought);
        link->successor = NULL;
        for (size_t low = 0, high = count; low < high && !link->successor && !link->has_ended;) {
            size_t middle = (low + high) / 2;
            int order = strcmp(sought, key_of(new->plan, sorted[middle]->spec, key));
            link->successor = order ? NULL : sorted[middle];
            low = order > 0 ? middle + 1 : low;
            high = order < 0 ? middle : high;
        }
    }
}

static void swap_rings(struct tl_graph_output *old, struct tl_graph_output *new)
{
    tl_clients_forget_output(old->node->runtime, old);
    struct tl_graph_output unused = *new;
    *new = *old;
    *old = unused;
    old->node = new->node;
    new->node = unused.node;
    TL_EACH(link, new->readers) {
        link->source = new;
        link->shared.ring = &new->ring;
    }
    // These belong to the node, whose counts start again.
    new->head_at_load = tl_ring_head(&new->ring);
    tl_store(&new->ring.header->refused, 0, relaxed);
}

static void inherit_rings(const struct tl_graph *new, struct tl_node *old)
{
    int index = tl_plan_find_node(new->plan, old->spec->name, NULL);
    for (size_t i = 0; index >= 0 && i < old->output_count; i++) {
        struct tl_node *node = new->nodes[index];
        int port = tl_plan_find_output(node->spec, old->spec->outputs.items[i].name, NULL);
        if (port >= 0 && old->outputs[i].ring.entry_count >= node->outputs[port].ring.entry_count)
            swap_rings(&old->outputs[i], &node->outputs[port]);
    }
}

static void inherit_link(const struct tl_graph *new, struct tl_graph_link **old)
{
    struct tl_graph_link *link = *old, *unused = link->successor;
    size_t index = (size_t)(unused->spec - new->plan->links);
    memcpy(new->plan->links[index].id, link->spec->id, TL_ID_SIZE);
    if (link->spec->delivery == TL_NEWEST)
        tl_graph_link_excuse_losses(link);
    tl_graph_link_move(link, unused->spec, unused->target);
    new->links[index] = link;
    *old = unused;
}

void tl_reload_hand_over(struct tl_graph *old, struct tl_graph *new)
{
    if (!old->nodes)
        return;
    for (size_t i = 0; i < old->plan->link_count; i++)
        if (old->links[i]->target->is_leaving && !tl_graph_link_hands_on_queue(old->links[i]))
            tl_graph_link_drop_queue(old->links[i]);
    for (size_t i = 0; i < old->plan->node_count; i++) {
        if (!old->nodes[i]->is_leaving)
            inherit_node(new, &old->nodes[i]);
        else if (strcmp(old->plan->name, new->plan->name) == 0)
            inherit_rings(new, old->nodes[i]);
    }
    for (size_t i = 0; i < new->plan->link_count; i++)
        new->links[i]->target = new->nodes[new->plan->links[i].target_node];
    for (size_t i = 0; i < old->plan->link_count; i++)
        if (old->links[i]->successor)
            inherit_link(new, &old->links[i]);
}
