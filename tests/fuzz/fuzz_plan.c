// A loader's plan. One that is accepted has to be a graph that can run.
#include "runtime/plan/plan.h"
#include "shm/ring.h"
#include "support/fuzz.h"
#include "wire/json.h"

static void check_node(const struct tl_plan *plan, size_t index)
{
    const struct tl_plan_node *node = &plan->nodes[index];
    require_name(node->name);
    REQUIRE(tl_plan_find_node(plan, node->name, NULL) == (int)index);
    REQUIRE(node->type && node->timeout_ns >= 0 && node->execution != TL_EXECUTION_DEFAULT);
    REQUIRE(json_string_value(json_array_get(json_object_get(node->json, "command"), 0)));
    for (size_t i = 0; i < node->inputs.count; i++) {
        require_name(node->inputs.items[i].name);
        REQUIRE(tl_plan_find_input(node, node->inputs.items[i].name, NULL) == (int)i);
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        const struct tl_plan_port *port = &node->outputs.items[i];
        require_name(port->name);
        REQUIRE(tl_plan_find_output(node, port->name, NULL) == (int)i);
        REQUIRE(port->capacity <= TL_RING_MAX_CAPACITY);
    }
}

static void check_link(const struct tl_plan *plan, const struct tl_plan_link *link)
{
    REQUIRE(link->target_node < plan->node_count && link->target_port < plan->nodes[link->target_node].inputs.count);
    REQUIRE(link->capacity >= 1 && (link->delivery != TL_NEWEST || link->capacity == 1));
    if (tl_link_is_remote(link)) {
        REQUIRE(link->delivery != TL_LOSSLESS && link->capacity <= TL_RECORDER_CAPACITY);
        return;
    }
    REQUIRE(link->source_node < plan->node_count);
    const struct tl_plan_node *source = &plan->nodes[link->source_node];
    REQUIRE(link->source_port < source->outputs.count);
    const struct tl_plan_port *port = &source->outputs.items[link->source_port];
    REQUIRE(strcmp(source->name, link->source.node) == 0 && strcmp(port->name, link->source.port) == 0);
    REQUIRE(link->capacity <= port->capacity && link->capacity < tl_ring_entries_for(port->capacity));
    REQUIRE(link->delivery == TL_LOSSLESS || !tl_json_get_bool(source->json, "unpaced"));
}

// Only a cycle makes a path as long as there are nodes.
static void require_no_lossless_cycle(const struct tl_plan *plan)
{
    size_t depths[TL_MAX_NODES] = {0};
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (const struct tl_plan_link *link = plan->links; link < plan->links + plan->link_count; link++) {
            if (link->delivery != TL_LOSSLESS || depths[link->target_node] > depths[link->source_node])
                continue;
            depths[link->target_node] = depths[link->source_node] + 1;
            REQUIRE(depths[link->target_node] < plan->node_count);
            has_grown = true;
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tl_error err = {0};
    json_auto_t *json = parse_json(data, size);
    json_auto_t *untouched = json_deep_copy(json);
    struct tl_plan *plan = tl_plan_parse(json, &err);
    REQUIRE(!json || json_equal(json, untouched));
    REQUIRE(plan || err.message[0]);
    if (!plan)
        return 0;
    require_name(plan->name);
    REQUIRE(plan->node_count > 0 && plan->node_count == json_array_size(json_object_get(json, "nodes")));
    REQUIRE(plan->link_count == json_array_size(json_object_get(json, "links")));
    for (size_t i = 0; i < plan->node_count; i++)
        check_node(plan, i);
    for (size_t i = 0; i < plan->link_count; i++)
        check_link(plan, &plan->links[i]);
    require_no_lossless_cycle(plan);
    tl_plan_free(plan);
    return 0;
}
