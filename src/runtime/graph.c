#include "runtime/graph.h"

#include <string.h>

#include "base/fd.h"
#include "runtime/wiring.h"
#include "wire/json.h"

void tl_edge_destroy(struct tl_edge *edge)
{
    if (!edge)
        return;
    tl_edge_remove(edge);
    tl_memory_unmap(edge->link.page, sizeof *edge->link.page);
    tl_close(&edge->page_fd);
    free(edge->awaiting);
    free(edge);
}

struct tl_edge *tl_edge_create(struct tl_node *target, const struct tl_plan_link *spec, struct tl_error *err)
{
    struct tl_edge *edge = calloc(1, sizeof *edge);
    if (!edge) {
        tl_fail_errno(err, "cannot make a link");
        return NULL;
    }
    edge->spec = spec;
    edge->number = (int64_t)++target->runtime->serial;
    edge->target = target;
    edge->link.wiring = (struct tl_wiring){.capacity = spec->capacity, .lossless = spec->delivery == TL_LOSSLESS};
    edge->link.page = tl_memory_new("tatolab-link", sizeof *edge->link.page, &edge->page_fd, err);
    if (edge->link.page)
        return edge;
    free(edge);
    return NULL;
}

// A replay has none of the links that read its outputs when they were recorded, so they flow without.
static void make_outputs_flow(const struct tl_node *node)
{
    for (size_t i = 0; i < node->outlet_count; i++)
        atomic_fetch_add(&node->outlets[i].ring.header->attached, 1);
}

int tl_graph_build(struct tl_graph *graph, struct tl_runtime *runtime, struct tl_error *err)
{
    const struct tl_plan *plan = graph->plan;
    graph->nodes = calloc(plan->node_count, sizeof(struct tl_node *));
    graph->edges = calloc(plan->link_count + 1, sizeof(struct tl_edge *));
    if (!graph->nodes || !graph->edges)
        return tl_fail_errno(err, "cannot make the graph");
    for (size_t i = 0; i < plan->node_count; i++)
        if (!(graph->nodes[i] = tl_node_create(runtime, &plan->nodes[i], err)))
            return -1;
    for (size_t i = 0; json_object_get(graph->recipe, "replay") && i < plan->node_count; i++)
        make_outputs_flow(graph->nodes[i]);
    for (size_t i = 0; i < plan->link_count; i++)
        if (!(graph->edges[i] = tl_edge_create(graph->nodes[plan->links[i].target_node], &plan->links[i], err)))
            return -1;
    return 0;
}

void tl_graph_unload(struct tl_graph *graph)
{
    for (size_t i = 0; graph->edges && i < graph->plan->link_count; i++)
        tl_edge_destroy(graph->edges[i]);
    for (size_t i = 0; graph->nodes && i < graph->plan->node_count; i++)
        tl_node_destroy(graph->nodes[i]);
    free(graph->edges);
    free(graph->nodes);
    graph->edges = NULL;
    graph->nodes = NULL;
}

void tl_graph_free(struct tl_graph *graph)
{
    tl_graph_unload(graph);
    tl_plan_free(graph->plan);
    json_decref(graph->recipe);
    json_decref(graph->launch);
    *graph = (struct tl_graph){0};
}

bool tl_graph_can_keep(const struct tl_graph *old, const struct tl_node *node, const struct tl_graph *new)
{
    int index = tl_plan_find_node(new->plan, node->spec->name, NULL);
    if (index < 0 || node->state != TL_RUNNING || node->told || node->wants_restart ||
        !tl_json_get_bool(node->spec->json, "survives_reload") || strcmp(old->plan->name, new->plan->name) != 0 ||
        !json_equal(old->launch, new->launch))
        return false;
    const struct tl_plan_node *spec = &new->plan->nodes[index];
    // A lossless link must miss nothing, so neither of its ends may run on while the other is away.
    if (!json_equal(spec->json, node->spec->json) || spec->has_lossless_link || node->spec->has_lossless_link)
        return false;
    // A node learns in `setup` which of its ports are linked.
    for (size_t i = 0; i < spec->inputs.count; i++)
        if (spec->inputs.items[i].links != node->spec->inputs.items[i].links)
            return false;
    for (size_t i = 0; i < spec->outputs.count; i++)
        if (!spec->outputs.items[i].links != !node->spec->outputs.items[i].links ||
            tl_ring_entries_for(spec->outputs.items[i].capacity) > node->outlets[i].ring.entry_count)
            return false;
    return true;
}

static void inherit_node(struct tl_graph *new, struct tl_node **old)
{
    int index = tl_plan_find_node(new->plan, (*old)->spec->name, NULL);
    struct tl_node *unused = new->nodes[index];
    memcpy(new->plan->nodes[index].id, (*old)->spec->id, TL_ID_SIZE);
    (*old)->spec = unused->spec;
    new->nodes[index] = *old;
    *old = unused;
}

static bool is_same_link(const struct tl_plan_link *a, const struct tl_plan_link *b)
{
    char one[TL_ADDRESS_SIZE], other[TL_ADDRESS_SIZE];
    return a->target_port == b->target_port && a->delivery == b->delivery && a->capacity == b->capacity &&
           strcmp(tl_address_format(&a->source, one), tl_address_format(&b->source, other)) == 0;
}

static void inherit_edge(struct tl_graph *new, struct tl_edge **old)
{
    for (size_t i = 0; i < new->plan->link_count; i++) {
        struct tl_edge *unused = new->edges[i];
        if (unused->target != (*old)->target || !is_same_link(unused->spec, (*old)->spec))
            continue;
        memcpy(new->plan->links[i].id, (*old)->spec->id, TL_ID_SIZE);
        (*old)->spec = unused->spec;
        new->edges[i] = *old;
        *old = unused;
        return;
    }
}

// What is left over on the new side changes places with what is kept, and so goes with the old graph.
void tl_graph_inherit(struct tl_graph *new, struct tl_graph *old)
{
    for (size_t i = 0; old->nodes && i < old->plan->node_count; i++)
        if (!old->nodes[i]->is_leaving)
            inherit_node(new, &old->nodes[i]);
    for (size_t i = 0; i < new->plan->link_count; i++)
        new->edges[i]->target = new->nodes[new->plan->links[i].target_node];
    for (size_t i = 0; old->edges && i < old->plan->link_count; i++)
        if (!old->edges[i]->target->is_leaving)
            inherit_edge(new, &old->edges[i]);
}
