// A plan's links: their ends, how each delivers, and the cycles that they must not form.
#include <string.h>

#include "base/heap.h"
#include "base/util.h"
#include "runtime/plan/plan.h"
#include "shm/ring.h"
#include "wire/json.h"
#include "wire/words.h"

int tl_plan_parse_delivery(const json_t *json, enum tl_delivery *delivery, uint32_t *capacity, struct tl_error *err)
{
    const char *profile = tl_json_get_text(json, "delivery_profile", NULL);
    int index = profile ? tl_word_index(tl_delivery_names, profile) : (int)*delivery;
    if (index < 0)
        return tl_fail(err, "\"%.100s\" is no delivery profile. The profiles: newest, ordered, lossless", profile);
    *delivery = (enum tl_delivery)index;
    if (profile && *delivery == TL_NEWEST)
        *capacity = 0;

    const json_t *given = json_object_get(json, "capacity");
    if (!given || json_is_null(given))
        return 0;
    json_int_t number = json_integer_value(given);
    if (number < 1 || number > TL_RING_MAX_CAPACITY)
        return tl_fail(err, "its capacity must be a whole number from 1 to %u", TL_RING_MAX_CAPACITY);
    if (*delivery == TL_NEWEST && number != 1)
        return tl_fail(err, "`newest` keeps one bag: for a queue, use delivery_profile=\"ordered\"");
    *capacity = (uint32_t)number;
    return 0;
}

static int find_ends(const struct tl_plan *plan, const struct tl_address *target, struct tl_plan_link *link,
                     struct tl_error *err)
{
    int node = 0, port = 0;
    if (!tl_link_is_remote(link)) {
        if ((node = tl_plan_find_node(plan, link->source.node, err)) < 0 ||
            (port = tl_plan_find_output(&plan->nodes[node], link->source.port, err)) < 0)
            return -1;
        link->source_node = (size_t)node;
        link->source_port = (size_t)port;
        memcpy(link->source.port, plan->nodes[node].outputs.items[port].name, TL_NAME_SIZE);
    }
    if ((node = tl_plan_find_node(plan, target->node, err)) < 0 ||
        (port = tl_plan_find_input(&plan->nodes[node], target->port, err)) < 0)
        return -1;
    link->target_node = (size_t)node;
    link->target_port = (size_t)port;
    return 0;
}

static const char *machine_of(const struct tl_plan_link *link, const char *own)
{
    return link->source.machine[0] ? link->source.machine : own;
}

static bool is_repeat(const struct tl_plan *plan, const struct tl_plan_link *link, const char *machine)
{
    for (const struct tl_plan_link *other = plan->links; other < link; other++)
        if (other->target_node == link->target_node && other->target_port == link->target_port &&
            strcmp(machine_of(other, machine), machine_of(link, machine)) == 0 &&
            strcmp(other->source.stream, link->source.stream) == 0 &&
            strcmp(other->source.node, link->source.node) == 0 && strcmp(other->source.port, link->source.port) == 0)
            return true;
    return false;
}

int tl_plan_check_repeats(const struct tl_plan *plan, const char *machine, struct tl_error *err)
{
    for (const struct tl_plan_link *link = plan->links; link < plan->links + plan->link_count; link++) {
        const struct tl_plan_node *target = &plan->nodes[link->target_node];
        char source[TL_ADDRESS_SIZE];
        if (tl_link_is_remote(link) && is_repeat(plan, link, machine))
            return tl_fail(err, "cannot connect %s to %s/%s: they are connected twice, as %s is this machine",
                           tl_address_format(&link->source, source), target->name,
                           target->inputs.items[link->target_port].name, machine);
    }
    return 0;
}

static int parse_link(struct tl_plan *plan, const json_t *json, struct tl_plan_link *link, struct tl_error *err)
{
    struct tl_address target;
    if (tl_address_parse(tl_json_get_text(json, "source", ""), &link->source, err) < 0 ||
        tl_address_parse(tl_json_get_text(json, "target", ""), &target, err) < 0 ||
        find_ends(plan, &target, link, err) < 0)
        return -1;
    const struct tl_plan_port *input = &plan->nodes[link->target_node].inputs.items[link->target_port];
    link->delivery = input->delivery;
    link->capacity = input->capacity;
    if (tl_plan_parse_delivery(json, &link->delivery, &link->capacity, err) < 0)
        return -1;
    if (tl_link_is_remote(link) && link->delivery == TL_LOSSLESS)
        return tl_fail(err, "`lossless` works only within one stream, as no stream may hold up another. Connect it "
                            "with delivery_profile=\"ordered\"");
    uint32_t most = tl_json_get_bool(json, "recorded") ? TL_RECORDER_CAPACITY : TL_REMOTE_MAX_CAPACITY;
    if (tl_link_is_remote(link))
        link->capacity = TL_MIN(link->capacity, most);
    if (is_repeat(plan, link, ""))
        return tl_fail(err, "they are connected twice");
    tl_make_id(link->id, 'L');
    return 0;
}

static void make_lossless_after_unpaced(struct tl_plan *plan)
{
    bool is_unpaced[TL_MAX_NODES] = {0};
    for (size_t i = 0; i < plan->node_count; i++)
        is_unpaced[i] = tl_json_get_bool(plan->nodes[i].json, "unpaced");
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        for (struct tl_plan_link *link = plan->links; link < plan->links + plan->link_count; link++) {
            if (tl_link_is_remote(link) || !is_unpaced[link->source_node])
                continue;
            link->delivery = TL_LOSSLESS;
            has_spread |= !is_unpaced[link->target_node];
            is_unpaced[link->target_node] = true;
        }
    }
}

enum visit {
    UNSEEN,
    ON_THE_PATH,
    CLEARED
};

struct walk {
    const struct tl_plan *plan;
    enum visit visits[TL_MAX_NODES];
    size_t path[TL_MAX_NODES + 1];
};

// Follows lossless links from the node at `depth` of the path. Returns the depth at which the path meets itself, or 0.
static size_t find_cycle(struct walk *walk, size_t depth)
{
    size_t node = walk->path[depth];
    if (walk->visits[node] != UNSEEN)
        return walk->visits[node] == ON_THE_PATH ? depth : 0;
    walk->visits[node] = ON_THE_PATH;
    for (size_t i = 0; i < walk->plan->link_count; i++) {
        const struct tl_plan_link *link = &walk->plan->links[i];
        if (link->delivery != TL_LOSSLESS || link->source_node != node)
            continue;
        walk->path[depth + 1] = link->target_node;
        size_t end = find_cycle(walk, depth + 1);
        if (end)
            return end;
    }
    walk->visits[node] = CLEARED;
    return 0;
}

static int refuse_lossless_cycles(const struct tl_plan *plan, struct tl_error *err)
{
    struct walk walk = {.plan = plan};
    size_t end = 0, start = 0;
    for (size_t node = 0; !end && node < plan->node_count; node++) {
        walk.path[0] = node;
        end = find_cycle(&walk, 0);
    }
    if (!end)
        return 0;
    while (walk.path[start] != walk.path[end])
        start++;
    TL_AUTO_BUFFER struct tl_buffer names = {0};
    for (size_t at = start; at <= end; at++)
        tl_buffer_printf(&names, "%s%s", at > start ? " -> " : "", plan->nodes[walk.path[at]].name);
    return tl_fail(err,
                   "a cycle of lossless links would wait for itself: %.1500s. Make one of them `ordered` or "
                   "`newest`; after a source with realtime=false every link is lossless",
                   tl_buffer_text(&names));
}

static int size_link(struct tl_plan *plan, struct tl_plan_link *link, struct tl_error *err)
{
    plan->nodes[link->target_node].inputs.items[link->target_port].links++;
    link->capacity = tl_plan_capacity(link->delivery, link->capacity);
    if (tl_link_is_remote(link))
        return 0;
    struct tl_plan_port *port = &plan->nodes[link->source_node].outputs.items[link->source_port];
    port->capacity = TL_MAX(port->capacity, link->capacity);
    if (++port->links > TL_MAX_READERS)
        return tl_fail(err, "%s/%s has more readers than the limit of %d", link->source.node, link->source.port,
                       TL_MAX_READERS);
    return 0;
}

int tl_plan_parse_links(struct tl_plan *plan, const json_t *links, struct tl_error *err)
{
    size_t count = json_array_size(links);
    if (count > TL_MAX_LINKS)
        return tl_fail(err, "%s has %zu links, and the limit is %d", plan->name, count, TL_MAX_LINKS);
    if (!(plan->links = tl_calloc(count + 1, sizeof *plan->links)))
        return tl_fail_errno(err, "cannot list the links");
    for (; plan->link_count < count; plan->link_count++) {
        const json_t *json = json_array_get(links, plan->link_count);
        if (parse_link(plan, json, &plan->links[plan->link_count], err) < 0)
            return tl_fail(err, "cannot connect %.300s to %.300s: %s", tl_json_get_text(json, "source", "nothing"),
                           tl_json_get_text(json, "target", "nothing"), err->message);
    }
    make_lossless_after_unpaced(plan);
    for (size_t i = 0; i < count; i++)
        if (size_link(plan, &plan->links[i], err) < 0)
            return -1;
    return refuse_lossless_cycles(plan, err);
}
