#include "runtime/plan/graph.h"

#include <string.h>

#include "base/fd.h"
#include "base/heap.h"
#include "runtime/supervise/wiring.h"
#include "wire/json.h"

void tl_graph_link_destroy(struct tl_graph_link *link)
{
    if (!link)
        return;
    tl_graph_link_remove(link);
    struct tl_graph_link **at = &link->target->side_links;
    while (*at && *at != link)
        at = &(*at)->next_side;
    if (*at)
        *at = link->next_side;
    tl_memory_unmap(link->shared.page, sizeof *link->shared.page);
    tl_close(&link->page_fd);
    tl_series_free(&link->series);
    free(link->awaiting);
    free(link);
}

struct tl_graph_link *tl_graph_link_create(struct tl_node *target, const struct tl_plan_link *spec,
                                           struct tl_error *err)
{
    struct tl_graph_link *link = tl_calloc(1, sizeof *link);
    if (!link) {
        tl_fail_errno(err, "cannot make a link");
        return NULL;
    }
    link->spec = spec;
    link->number = (int64_t)++target->runtime->serial;
    link->target = target;
    link->shared.wiring = (struct tl_wiring){.capacity = spec->capacity, .lossless = spec->delivery == TL_LOSSLESS};
    link->shared.page = tl_memory_new("tatolab-link", sizeof *link->shared.page, &link->page_fd, err);
    if (link->shared.page)
        return link;
    free(link);
    return NULL;
}

// A replay has none of the links that read its outputs when they were recorded, so they flow without.
static void make_outputs_flow(const struct tl_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        atomic_fetch_add(&node->outputs[i].ring.header->attached, 1);
}

int tl_graph_build(struct tl_graph *graph, struct tl_runtime *runtime, struct tl_error *err)
{
    const struct tl_plan *plan = graph->plan;
    graph->nodes = tl_calloc(plan->node_count, sizeof(struct tl_node *));
    graph->links = tl_calloc(plan->link_count + 1, sizeof(struct tl_graph_link *));
    if (!graph->nodes || !graph->links)
        return tl_fail_errno(err, "cannot make the graph");
    for (size_t i = 0; i < plan->node_count; i++)
        if (!(graph->nodes[i] = tl_node_create(runtime, &plan->nodes[i], err)))
            return -1;
    for (size_t i = 0; json_object_get(graph->recipe, "replay") && i < plan->node_count; i++)
        make_outputs_flow(graph->nodes[i]);
    for (size_t i = 0; i < plan->link_count; i++)
        if (!(graph->links[i] = tl_graph_link_create(graph->nodes[plan->links[i].target_node], &plan->links[i], err)))
            return -1;
    return 0;
}

void tl_graph_unload(struct tl_graph *graph)
{
    for (size_t i = 0; graph->links && i < graph->plan->link_count; i++)
        tl_graph_link_destroy(graph->links[i]);
    for (size_t i = 0; graph->nodes && i < graph->plan->node_count; i++)
        tl_node_destroy(graph->nodes[i]);
    free(graph->links);
    free(graph->nodes);
    graph->links = NULL;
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
