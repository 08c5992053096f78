// What a node's new process is told: who it is, its ports, and their links.
#include "runtime/frames.h"
#include "runtime/supervise/wiring.h"
#include "wire/json.h"
#include "wire/words.h"

static json_t *describe_ports(const struct tl_plan_ports *ports)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ports->count; i++)
        json_array_append_new(list, json_string(ports->items[i].name));
    return list;
}

static json_t *describe_side_ports(const struct tl_node *node)
{
    json_t *inputs = json_array(), *outputs = json_array();
    for (const struct tl_graph_link *link = node->side_links; link; link = link->next_side)
        if (link->exported_as)
            json_array_append_new(inputs, json_string(link->exported_as));
    TL_EACH(output, node->side_outputs)
        json_array_append_new(outputs, json_string(output->imported_as));
    return json_pack("{soso}", "inputs", inputs, "outputs", outputs);
}

static void send_setup(struct tl_node *node)
{
    const struct tl_plan_node *spec = node->spec;
    int fds[] = {node->page_fd, node->wake_fd, tl_frames_pool(node->runtime->frames)->fd};
    json_t *body = json_pack(
        "{sssi ssssssss sssIssss sIsbsb sososo}", "op", "setup", "protocol", TL_PROTOCOL, "runtime_id",
        node->runtime->id, "node_id", spec->id, "name", spec->name, "stream", node->stream ? node->stream->name : "",
        "execution", tl_execution_names[spec->execution], "interval_ns",
        (json_int_t)(node->replicas ? 0 : tl_json_get_int(spec->json, "interval_ns", 0)), "scheduling",
        tl_json_get_text(spec->json, "scheduling", ""), "config_text",
        tl_json_get_text(spec->json, "config_text", "{}"), "holder", (json_int_t)node->holder, "is_replica",
        node->dispatcher != NULL, "captures", spec->is_python && !node->replicas, "inputs",
        describe_ports(&spec->inputs), "outputs", describe_ports(&spec->outputs), "side", describe_side_ports(node));
    tl_node_send(node, body, fds, TL_LENGTH(fds));
}

void tl_wiring_announce_output(const struct tl_graph_output *output, const char *name)
{
    tl_node_send(output->node,
                 json_pack("{sssssI}", "op", "output", "output", name, "holder", (json_int_t)output->holder),
                 &output->fd, 1);
    TL_EACH(link, output->readers)
        tl_graph_link_tell_writer(link, true);
}

static json_t *describe_input(const struct tl_node *node, size_t port)
{
    const struct tl_graph *graph = &node->stream->graph;
    json_t *sources = json_array();
    // A replica's bags end when its dispatcher has none left for it.
    bool has_finished = node->spec->inputs.items[port].links && (!node->dispatcher || node->dispatcher->has_read_out);
    for (size_t i = 0; i < graph->plan->link_count; i++) {
        char address[TL_ADDRESS_SIZE];
        const struct tl_graph_link *link = graph->links[i];
        if (link->target != (node->dispatcher ? node->dispatcher : node) || link->spec->target_port != port)
            continue;
        json_array_append_new(sources, json_string(tl_address_format(&link->spec->source, address)));
        has_finished = has_finished && link->has_source_finished;
    }
    return json_pack("{sosb}", "sources", sources, "finished", has_finished);
}

void tl_wiring_announce_ports(struct tl_node *node)
{
    json_t *inputs = json_array(), *outputs = json_array();
    for (size_t i = 0; i < node->spec->inputs.count; i++)
        json_array_append_new(inputs, describe_input(node, i));
    for (size_t i = 0; i < node->spec->outputs.count; i++)
        json_array_append_new(outputs, json_pack("{sb}", "linked", node->spec->outputs.items[i].links > 0));
    tl_node_send(node, json_pack("{sssoso}", "op", "ports", "inputs", inputs, "outputs", outputs), NULL, 0);
    node->have_ports_changed = false;
}

void tl_wiring_announce(struct tl_node *node)
{
    send_setup(node);
    if (node->stream)
        tl_wiring_announce_ports(node);
    for (size_t i = 0; i < node->output_count; i++)
        tl_wiring_announce_output(&node->outputs[i], node->spec->outputs.items[i].name);
    TL_EACH(output, node->side_outputs)
        tl_wiring_announce_output(output, output->imported_as);
    TL_EACH_LINK_INTO(link, node)
        if (link->source)
            tl_graph_link_tell_reader(link, "add_source");
}
