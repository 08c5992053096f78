#include "runtime/inspect/rings.h"

#include "runtime/control/programs.h"

static const struct tl_graph_output *find_output(const struct tl_node *node, uint64_t number)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i].ring.number == number)
            return &node->outputs[i];
    TL_EACH(output, node->side_outputs)
        if (output->ring.number == number)
            return output;
    return NULL;
}

static json_t *describe_node(const struct tl_node *node, uint64_t number, int *fd)
{
    const struct tl_graph_output *output = find_output(node, number);
    for (const struct tl_node *replica = node->replicas; replica && !output; replica = replica->next_replica)
        output = find_output(replica, number);
    if (!output)
        return NULL;
    *fd = output->fd;
    bool is_feed = output->node->replicas && output->imported_as;
    return json_pack("{ssssso*sb}", "stream", node->stream->name, "node", node->spec->name, "replica",
                     output->node->dispatcher ? json_integer((json_int_t)output->node->replica_number) : NULL,
                     "is_inner", is_feed || output->node->dispatcher);
}

static json_t *describe_in(const struct tl_stream *stream, uint64_t number, int *fd)
{
    const struct tl_graph *graph = &stream->graph;
    json_t *found = NULL;
    for (size_t i = 0; !found && i < graph->plan->node_count; i++)
        found = describe_node(graph->nodes[i], number, fd);
    for (size_t i = 0; !found && i < graph->plan->link_count; i++) {
        const struct tl_graph_link *link = graph->links[i];
        char address[TL_ADDRESS_SIZE];
        if (link->source && link->source->ring.number == number && link->source->imported_as)
            found = json_pack("{ss}", "remote", tl_address_format(&link->spec->source, address));
    }
    return found;
}

json_t *tl_rings_describe(const struct tl_runtime *runtime, uint64_t number, int *fd)
{
    json_t *found = NULL;
    *fd = -1;
    TL_EACH(stream, runtime->streams)
        found = found || !stream->graph.nodes ? found : describe_in(stream, number, fd);
    TL_EACH(program, runtime->programs)
        if (!found && find_output(program->node, number))
            found = json_pack("{sI}", "program", (json_int_t)program->pid);
    return found ? found : json_object();
}
