#include "runtime/plan/graph.h"

#include <string.h>

#include "base/fd.h"
#include "base/heap.h"
#include "runtime/supervise/wiring.h"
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
    struct tl_edge *edge = tl_calloc(1, sizeof *edge);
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
    graph->nodes = tl_calloc(plan->node_count, sizeof(struct tl_node *));
    graph->edges = tl_calloc(plan->link_count + 1, sizeof(struct tl_edge *));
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
